"""What a video file holds, learnt from its packets: headers misstate the frame count."""

from array import array
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import av
import numpy as np
from av.container import InputContainer

MAX_PIXELS = 8192 * 8192
MAX_ASPECT = 32
MAX_FRAMES = 6_000_000  # more than a day at 60 frames a second
# Containers only: FFmpeg would also follow playlists to other files and hosts, and render text.
_FORMATS = (
    "mov,matroska,avi,mpegts,mpeg,mpegvideo,flv,asf,ogg,gif,apng,h264,hevc,m4v,ivf,obu,mxf,dv,rm,"
    "nut,wtv,yuv4mpegpipe"
)
# Before version 19, PyAV refuses a file whose title is not UTF-8 unless it is told otherwise.
_ANY_METADATA: dict[str, Any] = {"metadata_errors": "ignore"} if av.__version__ < "19" else {}


class Unreadable(Exception):
    """The file yields no frames. The message is the cause, without the file's name."""


@dataclass(frozen=True)
class Index:
    path: Path
    container: str
    codec: str
    stored_size: tuple[int, int]
    size: tuple[int, int]  # with square pixels, before any rotation
    matrix: tuple[int, ...]  # the 2x2 display matrix, by signs
    plain_colours: bool  # 8-bit 4:2:0 in limited-range BT.601
    stated_count: int
    times: np.ndarray  # [frames + 1] seconds at which each frame starts, and the last one ends
    stamps: np.ndarray | None  # [packets] in file order; None unless they identify the frames
    is_key: np.ndarray  # [packets]
    is_shown: np.ndarray  # [packets]; a cut keeps hidden packets that later frames refer to

    @property
    def count(self) -> int:
        return len(self.times) - 1


@contextmanager
def opened(path: Path) -> Iterator[tuple[InputContainer, av.VideoStream]]:
    options = {"format_whitelist": _FORMATS, "protocol_whitelist": "file"}
    try:
        # A relative name such as `12:30 clip.mp4` would be read as a protocol.
        container = av.open(
            str(path.absolute()),
            container_options=options,
            options={"max_pixels": str(MAX_PIXELS)},
            **_ANY_METADATA,
        )
    except av.FFmpegError:
        raise Unreadable(_why_unopenable(path)) from None
    with container:
        cover = av.stream.Disposition.attached_pic
        streams = [stream for stream in container.streams.video if not stream.disposition & cover]
        if not streams:
            raise Unreadable("it has no video stream")
        stream = streams[0]
        if stream.codec_context is None:
            raise Unreadable("its video codec is not supported")
        pixels = stream.codec_context.width * stream.codec_context.height
        if pixels > MAX_PIXELS:
            raise Unreadable("its frames are over the limit of 8192x8192 pixels")
        # Small frames decode faster with a worker each than with threads.
        stream.codec_context.thread_type = "AUTO"
        stream.codec_context.thread_count = 0 if pixels > 500_000 else 1
        yield container, stream


def _why_unopenable(path: Path) -> str:
    with path.open("rb") as file:
        head = file.read(512)
    if not head:
        return "the file is empty"
    if head.lstrip(b"\xef\xbb\xbf \t\r\n").startswith(b"<"):
        return "it is an HTML or XML page, not a video"
    if head[4:8] == b"ftyp":
        return "it is truncated or damaged: its MP4 index is missing"
    return "it is not a video, or its start is damaged"


def packets(container: InputContainer, stream: av.VideoStream) -> Iterator[av.Packet]:
    with suppress(av.FFmpegError):  # a cut-off file ends where it can no longer be read
        yield from (packet for packet in container.demux(stream) if packet.size)


def decode(stream: av.VideoStream, packet: av.Packet | None) -> list[av.VideoFrame]:
    """The frames that a packet completes, or with None, those still held back."""
    try:
        return stream.codec_context.decode(packet)
    except av.FFmpegError:
        return []  # as in ffmpeg, a damaged packet costs its frame and not the video


def all_frames(container: InputContainer, stream: av.VideoStream) -> Iterator[av.VideoFrame]:
    for packet in packets(container, stream):
        yield from decode(stream, packet)
    yield from decode(stream, None)


def scan(path: Path) -> Index:
    """Read every packet, and decode the first frame alone."""
    stamps, is_key, is_shown = array("d"), array("b"), array("b")
    with opened(path) as (container, stream):
        too_long = Unreadable(f"it is over the limit of {MAX_FRAMES:,} frames")
        if stream.frames > MAX_FRAMES:
            raise too_long
        first: list[av.VideoFrame] = []
        for packet in packets(container, stream):
            stamps.append(np.nan if packet.pts is None else packet.pts)
            is_key.append(packet.is_keyframe)
            is_shown.append(not packet.is_discard)
            first = first or decode(stream, packet)
            if len(stamps) > MAX_FRAMES:
                raise too_long
        first = first or decode(stream, None)
        if not first or not any(is_shown):
            raise Unreadable("none of its frames can be decoded: it is damaged, or over 8192x8192")
        frame = first[0]
        width = max(1, round(frame.width * (stream.sample_aspect_ratio or 1)))
        if not 1 / MAX_ASPECT <= width / frame.height <= MAX_ASPECT:
            raise Unreadable(f"its frames are over the limit of {MAX_ASPECT}:1")

        name = container.format.name.split(",")[0]
        pts, shown = np.array(stamps), np.array(is_shown, bool)
        # AVI has no presentation times; those that FFmpeg makes up are in decoding order.
        stamped = name != "avi" and not np.isnan(pts).any() and len(np.unique(pts)) == len(pts)
        if stamped and frame.pts is not None and (pts[shown] >= frame.pts).any():
            shown &= pts >= frame.pts  # a stream that was cut between keyframes starts late
        return Index(
            path=path,
            container=name,
            codec=stream.codec_context.name,
            stored_size=(frame.width, frame.height),
            size=(width, frame.height),
            matrix=_display_matrix(frame),
            plain_colours=frame.format.name == "yuv420p"
            and frame.colorspace in (2, 5, 6)
            and frame.color_range != 2,
            stated_count=stream.frames,
            times=_times(pts[shown], stream),
            stamps=pts if stamped else None,
            is_key=np.array(is_key, bool),
            is_shown=shown,
        )


def recount(index: Index) -> Index:
    """Count by decoding, for a file whose packets are not one frame each."""
    with opened(index.path) as (container, stream):
        count = sum(1 for _ in all_frames(container, stream))
    times = np.linspace(0, index.times[-1], count + 1)
    return replace(index, times=times, stamps=None, stated_count=0)


def _times(stamps: np.ndarray, stream: av.VideoStream) -> np.ndarray:
    step = 1 / float(stream.guessed_rate or stream.average_rate or 25)
    if np.isnan(stamps).any() or not stream.time_base:
        return np.arange(len(stamps) + 1) * step
    starts = (np.sort(stamps) - stamps.min()) * float(stream.time_base)
    return np.append(starts, starts[-1] + (starts[-1] - starts[-2] if len(starts) > 1 else step))


def _display_matrix(frame: av.VideoFrame) -> tuple[int, ...]:
    data = frame.side_data.get("DISPLAYMATRIX")
    if data is None:
        return (1, 0, 0, 1)
    a, b, _, c, d = (int(value) for value in np.frombuffer(bytes(data), np.int32)[:5])
    kept = (a, 0, 0, d) if abs(a) >= abs(b) else (0, b, c, 0)
    return tuple(int(np.sign(value)) for value in kept)
