"""The paper's three streams from raw video, against float32 and one video at a time."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import av
import numpy as np
import torch
from PIL import Image

from benchmarks import workload
from benchmarks.measure import Context, Results, require_agreement, result, seconds
from orgtrl.backbones.base import Backbone, Outputs
from orgtrl.backbones.settings import (
    AppearanceSettings,
    MotionSettings,
    ObjectsSettings,
    StreamSettings,
)
from orgtrl.extraction.engine import Engine
from orgtrl.extraction.recipe import build_backbone, make_recipe
from orgtrl.video import tasks
from orgtrl.video.pool import DecoderPool

_STREAMS: dict[str, StreamSettings] = {
    "appearance": AppearanceSettings("timm", "random"),
    "motion": MotionSettings("resnext3d", "random"),
    "objects": ObjectsSettings("torchvision", "random"),
}
_VIDEOS = {  # ours, and the baseline's
    "cpu": {"appearance": (2, 2), "motion": (2, 2), "objects": (1, 1)},
    "cuda": {"appearance": (360, 12), "motion": (240, 12), "objects": (24, 6)},
}


def run(context: Context) -> Results:
    path = context.scratch / "video.mp4"
    _write_video(path)
    times = []
    for stream, settings in _STREAMS.items():
        recipe = make_recipe(stream, settings, workload.KEYFRAMES)
        engine = Engine(build_backbone(stream, recipe), context.device)
        plain = build_backbone(stream, recipe).to(context.device)
        ours, theirs, busy = _race(engine, plain, path, *_VIDEOS[context.device.type][stream])
        times.append([ours, theirs, ours * busy])
        more = {"gpu_busy": busy} if context.on_gpu else {}
        yield f"extract_{stream}", result(1 / ours, 1 / theirs, "videos/s", **more)
    ours, theirs, busy = np.sum(times, 0)
    more = {"gpu_busy": busy / ours} if context.on_gpu else {}
    yield "extract", result(1 / ours, 1 / theirs, "videos/s", **more)


def _race(
    engine: Engine, plain: Backbone, path: Path, our_count: int, their_count: int
) -> tuple[float, float, float]:
    """Seconds a video for each side, and the share of our time in which the GPU was busy."""
    found: list[Any] = []
    expected: list[Outputs] = []
    with DecoderPool() as pool:

        def ours(count: int, keyframes: int = workload.KEYFRAMES) -> None:
            jobs = [{"path": path, "keyframes": keyframes, "sampling": plain.sampling}] * count
            found[:] = engine.run(pool.map("sample", jobs))

        @torch.no_grad()
        def theirs(count: int, keyframes: int = workload.KEYFRAMES) -> None:
            for _ in range(count):
                (video,) = tasks.sample(path, False, keyframes, plain.sampling)
                frames = plain.preprocess(torch.from_numpy(video.frames).to(engine.device))
                expected[:] = [
                    {k: v.cpu() for k, v in plain(frames[video.clips[video.rows]]).items()}
                ]

        warm_up = (2 * engine.batch // 10, workload.KEYFRAMES) if engine.on_gpu else (1, 2)
        ours(*warm_up)
        theirs(1, warm_up[1])
        with _gpu_busy(engine.on_gpu) as readings:
            our_seconds = seconds(lambda: ours(our_count))
        their_seconds = seconds(lambda: theirs(their_count))
    _compare(
        {name: torch.from_numpy(values).float() for name, values in found[-1].items()}, expected[0]
    )
    return our_seconds / our_count, their_seconds / their_count, float(np.mean(readings or [0]))


def _compare(ours: Outputs, theirs: Outputs) -> None:
    if "boxes" in ours:
        # Untrained scores all but tie, so rounding changes the picks: compare those in common.
        distance = (ours["boxes"][:, :, None] - theirs["boxes"][:, None]).abs().amax(-1)
        frame, our, their = (distance < 2e-3).nonzero().T
        require_agreement("the chosen objects", 1 - len(frame) / ours["mask"].numel(), 0.5)
        pair = ours["features"][frame, our], theirs["features"][frame, their]
    else:
        pair = ours["features"], theirs["features"]
    cosine = torch.cosine_similarity(*pair, dim=-1)
    require_agreement("the features' directions", 1 - cosine.min().item(), 1e-3)


@contextmanager
def _gpu_busy(on_gpu: bool) -> Iterator[list[float]]:
    readings: list[float] = []
    done = threading.Event()

    def watch() -> None:
        while on_gpu and not done.wait(0.05):
            readings.append(torch.cuda.utilization() / 100)

    threading.Thread(target=watch).start()
    try:
        yield readings
    finally:
        done.set()


def _write_video(path: Path) -> None:
    """As in MSR-VTT: H.264, 320x240, 30 frames a second. Ten seconds of a drifting texture."""
    noise = np.random.default_rng(0).integers(0, 256, (40, 80, 3), np.uint8)
    scene = np.asarray(Image.fromarray(noise).resize((960, 480), Image.Resampling.BICUBIC))
    with av.open(str(path), "w") as container:
        stream = container.add_stream("libx264", rate=30, width=320, height=240)
        assert isinstance(stream, av.VideoStream)
        for n in range(300):
            view = np.ascontiguousarray(scene[n // 2 : n // 2 + 240, 2 * n : 2 * n + 320])
            container.mux(stream.encode(av.VideoFrame.from_ndarray(view)))
        container.mux(stream.encode())
