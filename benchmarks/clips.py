"""Synthetic videos: H.264 at 30 frames a second, of a drifting texture."""

from pathlib import Path

import av
import numpy as np
from PIL import Image


def write_clip(path: Path, size: tuple[int, int] = (320, 240), frames: int = 300) -> None:
    """The defaults are those of an MSR-VTT clip."""
    width, height = size
    noise = Image.fromarray(np.random.default_rng(0).integers(0, 256, (40, 80, 3), np.uint8))
    scene = np.asarray(noise.resize((width + 640, height + 240), Image.Resampling.BICUBIC))
    with av.open(str(path), "w") as container:
        stream = container.add_stream("libx264", rate=30, width=width, height=height)
        assert isinstance(stream, av.VideoStream)
        for n in range(frames):
            view = np.ascontiguousarray(scene[n // 2 : n // 2 + height, 2 * n : 2 * n + width])
            container.mux(stream.encode(av.VideoFrame.from_ndarray(view)))
        container.mux(stream.encode())


def write_looped(clip: Path, path: Path, times: int) -> None:
    """A long video without the cost of encoding one."""
    with av.open(str(path), "w") as output, av.open(str(clip)) as source:
        original = source.streams.video[0]
        stream = output.add_stream_from_template(original)
        for loop in range(times):
            source.seek(0)
            shift = loop * (original.duration or 0)
            for packet in source.demux(original):
                if packet.pts is not None and packet.dts is not None:
                    packet.pts, packet.dts = packet.pts + shift, packet.dts + shift
                    packet.stream = stream
                    output.mux(packet)
