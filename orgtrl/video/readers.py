"""Three ways to decode the wanted frames, and the one rule that chooses among them.

None of them seeks: seeking by frame number returns wrong frames on many ordinary files.
"""

import importlib.util
from collections.abc import Callable, Iterator
from itertools import islice

import av
import numpy as np
from av.video.reformatter import VideoReformatter

from orgtrl.video.container import Index, all_frames, decode, opened, packets

Reader = Callable[[Index, np.ndarray], Iterator[av.VideoFrame]]

_DECORD_BYTES = 256 * 2**20  # an open decord reader may buffer the whole video as RGB
_LONG_FRAMES = 1000


class Miscounted(Exception):
    """Decoding did not give the frames that the packets promised."""


def choose_reader(index: Index, allow_decord: bool = True) -> Reader:
    if index.count > _LONG_FRAMES and index.stamps is not None and index.container != "mpegts":
        return read_needed_groups
    width, height = index.stored_size
    decord_is_right = (
        index.container in ("mov", "avi")
        and index.codec == "h264"
        and index.plain_colours
        and index.matrix == (1, 0, 0, 1)
        and index.size == index.stored_size
        and index.stated_count == index.count == len(index.is_shown)
        and index.is_key[0]
        and index.count * width * height * 3 <= _DECORD_BYTES
    )
    if allow_decord and decord_is_right and importlib.util.find_spec("decord"):
        return read_with_decord
    return read_in_order


def read_with_decord(index: Index, wanted: np.ndarray) -> Iterator[av.VideoFrame]:
    import decord

    # All frames are read before any is handed on, so that the reader is never left open and idle.
    try:
        reader = decord.VideoReader(str(index.path.absolute()), num_threads=1, fault_tol=0)
        if len(reader) != index.count:
            raise Miscounted
        pictures, keep = [], set(wanted.tolist())
        for number in range(wanted[-1] + 1):
            picture = reader.next()
            if number in keep:
                pictures.append(picture.asnumpy())
        del reader
    except (decord.DECORDError, RuntimeError, StopIteration) as error:
        raise Miscounted from error
    return (av.VideoFrame.from_ndarray(picture, "rgb24") for picture in pictures)


def read_in_order(index: Index, wanted: np.ndarray) -> Iterator[av.VideoFrame]:
    """Decode every frame. The last wanted one is held back until the count is confirmed."""
    keep, count, held = set(wanted.tolist()), 0, []
    with opened(index.path) as (container, stream):
        for frame in all_frames(container, stream):
            if count == wanted[-1]:
                held.append(frame)
            elif count in keep:
                yield frame
            count += 1
    if count != index.count:
        raise Miscounted
    yield from held


def read_needed_groups(index: Index, wanted: np.ndarray) -> Iterator[av.VideoFrame]:
    """Decode only from the keyframe before each wanted frame, which its timestamp identifies."""
    assert index.stamps is not None
    stamps, shown = index.stamps, np.flatnonzero(index.is_shown)
    targets = shown[np.argsort(stamps[shown])][wanted]
    keys = np.union1d([0], np.flatnonzero(index.is_key))
    groups = np.searchsorted(keys, targets, side="right") - 1
    # A frame shown before its group's keyframe refers to the group before.
    groups = np.maximum(groups - (stamps[keys[groups]] > stamps[targets]), 0)
    needed = np.zeros(len(stamps) + 1, bool)
    for start, target in zip(keys[groups], targets, strict=True):
        needed[start : target + 1] = True

    found = 0
    with opened(index.path) as (container, stream):
        for position, packet in enumerate(islice(packets(container, stream), targets.max() + 1)):
            if not needed[position]:
                continue
            frames = decode(stream, packet)
            if not needed[position + 1]:
                frames += decode(stream, None)
                stream.codec_context.flush_buffers()
            for frame in frames:
                if found < len(targets) and frame.pts == stamps[targets[found]]:
                    found += 1
                    yield frame
    if found < len(targets):
        raise Miscounted


def upright(
    frames: Iterator[av.VideoFrame], index: Index, short_side: int | None
) -> Iterator[np.ndarray]:
    """RGB arrays as a player shows them: square pixels, turned and mirrored as the file asks."""
    scale = min(1.0, short_side / min(index.size)) if short_side else 1.0
    width, height = (round(side * scale) for side in index.size)
    a, b, c, d = index.matrix
    reformatter = VideoReformatter()
    for frame in frames:
        picture = reformatter.reformat(frame, width, height, "rgb24", threads=1).to_ndarray()
        if b:
            picture = picture.transpose(1, 0, 2)
        yield picture[:: b or d or 1, :: c or a or 1]
