"""The paper's three streams from raw video, against the same networks run a video at a time.

The baseline has the best of the ordinary settings: autocast to our precision, channels-last and
our batch size. `ratio_to_float32` is against none of the three.
"""

import threading
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence
from torchvision.models.detection.image_list import ImageList
from torchvision.ops import batched_nms, clip_boxes_to_image

from benchmarks import workload
from benchmarks.clips import write_clip
from benchmarks.measure import Context, Results, race, require_agreement, result
from orgtrl.features.backbones.base import Backbone, Outputs, stills
from orgtrl.features.backbones.objects import torchvision
from orgtrl.features.backbones.rcnn import padded_for_pyramid
from orgtrl.features.backbones.settings import (
    AppearanceSettings,
    MotionSettings,
    ObjectsSettings,
    StreamSettings,
)
from orgtrl.features.engine import Engine
from orgtrl.features.recipe import build_backbone, make_recipe
from orgtrl.system.errors import OrgtrlError
from orgtrl.video import tasks
from orgtrl.video.pool import DecoderPool
from orgtrl.video.sampling import Sample, sample_of_frames

_STREAMS: dict[str, StreamSettings] = {
    "appearance": AppearanceSettings("timm", "random"),
    "motion": MotionSettings("resnext3d", "random"),
    "objects": ObjectsSettings("torchvision", "random"),
}
# The videos of a turn, ours and a baseline's, and their keyframes. A CPU takes seconds to find the
# objects of one frame, so it gets a part of a video.
_WORK = {
    "cpu": {"appearance": (1, 1, 28), "motion": (1, 1, 28), "objects": (1, 1, 3)},
    "cuda": {"appearance": (120, 12, 28), "motion": (120, 12, 28), "objects": (10, 3, 28)},
}
_CHECKED_KEYFRAMES = 3


class Times(NamedTuple):
    """Seconds for a video of 28 keyframes."""

    ours: float
    tuned: float
    float32: float
    gpu_busy: float  # of ours


def run(context: Context) -> Results:
    times = []
    for stream, settings in _STREAMS.items():
        times.append(race_stream(context, stream, settings))
        yield f"extract_{stream}", stream_result(context, times[-1])
    yield "extract", stream_result(context, Times(*np.sum(times, 0)))


def stream_result(context: Context, times: Times) -> dict[str, Any]:
    more = {"ratio_to_float32": times.float32 / times.ours}
    more |= {"gpu_busy": times.gpu_busy / times.ours} if context.on_gpu else {}
    return result(1 / times.ours, 1 / min(times.tuned, times.float32), "videos/s", **more)


def race_stream(context: Context, stream: str, settings: StreamSettings) -> Times:
    our_count, their_count, keyframes = _WORK[context.device.type][stream]
    recipe = make_recipe(stream, settings, keyframes)
    engine = Engine(build_backbone(stream, recipe), context.device)
    path, sampling = context.scratch / "video.mp4", engine.backbone.sampling
    write_clip(path)
    plain, tuned = (build_backbone(stream, recipe).to(context.device) for _ in range(2))
    tuned.dtype = engine.backbone.dtype
    _make_channels_last(tuned)

    sample = sample_of_frames(_contrasting_frames(), _CHECKED_KEYFRAMES, sampling)
    (found,) = engine.run([sample])
    assert isinstance(found, dict)
    check({k: torch.from_numpy(v).float() for k, v in found.items()}, _plainly(plain, sample, None))

    def theirs(backbone: Backbone, batch: int | None) -> None:
        for _ in range(their_count):
            _plainly(backbone, next(tasks.sample(path, False, keyframes, sampling)), batch)

    readings: list[float] = []
    with DecoderPool() as pool:

        def ours() -> None:
            jobs = [{"path": path, "keyframes": keyframes, "sampling": sampling}] * our_count
            with _gpu_busy(context.on_gpu) as busy:
                if not all(
                    isinstance(video, dict) for video in engine.run_many(pool.map("sample", jobs))
                ):
                    raise OrgtrlError(f"{path} did not decode")
            readings[:] = busy

        rivals = partial(theirs, tuned, engine.batch.size), partial(theirs, plain, None)
        times = np.array(race(ours, *rivals, rounds=2))
    times *= workload.KEYFRAMES / keyframes / np.array([our_count, their_count, their_count])
    return Times(times[0], times[1], times[2], times[0] * np.mean(readings or [0]))


def _make_channels_last(backbone: Backbone) -> None:
    layouts = {4: torch.channels_last, 5: torch.channels_last_3d}
    for weight in backbone.parameters():
        layout = layouts.get(weight.dim(), torch.preserve_format)
        weight.data = weight.data.to(memory_format=layout)


def _contrasting_frames() -> np.ndarray:
    """From black to loud noise: an untrained network hardly tells two real frames apart."""
    noise = np.random.default_rng(0).random((64, 240, 320, 3))
    return (noise * np.linspace(0, 255, 64)[:, None, None, None]).astype(np.uint8)


@torch.no_grad()
def _plainly(backbone: Backbone, video: Sample, batch: int | None) -> Outputs:
    """With a `batch`, this is the baseline at its best, and else the whole video in float32."""
    frames = backbone.preprocess(torch.from_numpy(video.frames).to(backbone.mean.device))
    clips = frames[video.clips[video.rows]]
    parts = [_run_plainly(backbone, part, bool(batch)) for part in clips.split(batch or len(clips))]
    return {name: torch.cat([part[name] for part in parts]).cpu() for name in parts[0]}


def _run_plainly(backbone: Backbone, clips: Tensor, tuned: bool) -> Outputs:
    """For its detector, torchvision's own steps, which give features for 5 detections a frame."""
    if not isinstance(backbone, torchvision.Network):
        return backbone(clips)
    model: Any = backbone.model
    heads, size = model.roi_heads, (clips.shape[-2], clips.shape[-1])
    pixels = stills(clips) if tuned else clips[:, 0].contiguous()
    images = ImageList(padded_for_pyramid(pixels), [size] * len(clips))
    with backbone.mixed_precision():
        pyramid = {name: level.float() for name, level in model.backbone(images.tensors).items()}
    proposals, _ = model.rpn(images, pyramid)
    regions = heads.box_roi_pool(pyramid, proposals, images.image_sizes)
    with backbone.mixed_precision():
        fc7 = heads.box_head(regions).float()
    logits, offsets = heads.box_predictor(fc7)
    parts = fc7, logits.softmax(-1)[:, 1:], heads.box_coder.decode(offsets, proposals)[:, 1:]
    frames = []
    for features, scores, boxes in zip(
        *(p.split([*map(len, proposals)]) for p in parts), strict=True
    ):
        best, pairs = scores.flatten().topk(500)
        boxes, classes = clip_boxes_to_image(boxes.flatten(0, 1)[pairs], size), scores.shape[1]
        kept = batched_nms(boxes, best, pairs % classes, 0.5)
        owners = pairs[kept] // classes
        kept = kept[(owners[:, None] == owners).int().argmax(1).unique()[: backbone.count]]
        shares = boxes[kept] / boxes.new_tensor(2 * size[::-1])
        frames.append((features[pairs[kept] // classes], shares))
    features, boxes = (
        pad_sequence(list(part), batch_first=True) for part in zip(*frames, strict=True)
    )
    return {"features": features, "boxes": boxes}


def check(ours: Outputs, theirs: Outputs) -> None:
    if "boxes" in ours:
        # Untrained scores all but tie, so rounding changes the picks: compare those in common.
        distance = (ours["boxes"][:, :, None] - theirs["boxes"][:, None]).abs().amax(-1)
        frame, our, their = ((distance < 2e-3) * ours["mask"][..., None]).nonzero().T
        require_agreement("the chosen objects", 1 - len(frame) / ours["mask"].sum().item(), 0.5)
        found, expected = ours["features"][frame, our], theirs["features"][frame, their]
    else:
        found, expected = ours["features"], theirs["features"]
    errors = (found - expected).norm(dim=-1)
    require_agreement("the features", (errors / expected.norm(dim=-1)).max().item(), 0.04)
    # Untrained networks give all frames much the same features, so what varies must agree too.
    found, expected = ((side - side.mean(0)).flatten() for side in (found, expected))
    cosine = torch.cosine_similarity(found, expected, 0).item()
    require_agreement("the features' changes", 1 - cosine, 0.2)


@contextmanager
def _gpu_busy(on_gpu: bool) -> Iterator[list[float]]:
    readings: list[float] = []
    done = threading.Event()

    def watch() -> None:
        while on_gpu and not done.wait(0.05):
            readings.append(torch.cuda.utilization() / 100)

    with ThreadPoolExecutor(1) as thread:
        watching = thread.submit(watch)
        try:
            yield readings
        finally:
            done.set()
        watching.result()  # a failure to read must not pass for an idle GPU
