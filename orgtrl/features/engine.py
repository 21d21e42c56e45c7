"""Running a backbone over decoded videos, for the pipeline and `orgtrl caption` alike."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from orgtrl.features.alike import without_alike
from orgtrl.features.backbones.base import Backbone, Outputs, require_finite
from orgtrl.system.devices import BatchSize, prefetch, to_device
from orgtrl.system.lanes import map_in_lanes
from orgtrl.video.pool import VideoError
from orgtrl.video.sampling import Sample

Arrays = dict[str, np.ndarray]  # `features`, and perhaps `boxes` and `mask`; a row a keyframe
_PREPROCESS_PIXELS = 2**26


@dataclass
class _Video:
    """A `Sample` as tensors that are ready to be sent to the device."""

    frames: Tensor
    clips: Tensor
    rows: np.ndarray


@dataclass
class _Launched:
    """A batch whose results are on their way to the host."""

    rows: list[np.ndarray | VideoError]  # for each video, its keyframes' places in `outputs`
    outputs: Outputs
    done: torch.cuda.Event | None


class Engine:
    def __init__(self, backbone: Backbone, device: torch.device) -> None:
        backbone.accelerate(device)
        self.backbone, self.device = backbone, device
        self.on_gpu = device.type == "cuda"
        self.batch = BatchSize(backbone.gpu_batch if self.on_gpu else backbone.cpu_batch, "frame")

    def run(self, samples: Iterable[Sample | VideoError]) -> Iterator[Arrays | VideoError]:
        """Each sample's features, in order. Errors pass through."""
        if not self.on_gpu:
            yield from map(self._alone, samples)
            return
        previous = None
        for group in self._groups(prefetch(map(self._stage, samples))):
            launched = self._launch(group)  # the GPU has new work before we wait for the old
            if previous:
                yield from self._collect(previous)
            previous = launched
        if previous:
            yield from self._collect(previous)

    def run_many(self, samples: Iterable[Sample | VideoError]) -> Iterator[Arrays | VideoError]:
        """`run` for a whole dataset, where the time to the first result does not matter."""
        if self.on_gpu or not self.backbone.thread_safe:
            return self.run(samples)
        return map_in_lanes(self._alone, samples)

    def _alone(self, sample: Sample | VideoError) -> Arrays | VideoError:
        """No batch mixes videos, so a video's bytes never depend on which others were cached."""
        (result,) = self._collect(self._launch([self._stage(sample)]))
        return result

    def _stage(self, sample: Sample | VideoError) -> _Video | VideoError:
        if isinstance(sample, VideoError):
            return sample
        if self.backbone.min_change:
            sample = without_alike(sample, self.backbone.min_change)
        frames, clips = torch.from_numpy(sample.frames), torch.from_numpy(sample.clips)
        if self.on_gpu:
            frames, clips = frames.pin_memory(), clips.pin_memory()
        return _Video(frames, clips, sample.rows)

    def _groups(self, videos: Iterable[_Video | VideoError]) -> Iterator[list[_Video | VideoError]]:
        group: list[_Video | VideoError] = []
        total = 0
        for video in videos:
            clips = len(video.clips) if isinstance(video, _Video) else 0
            if group and total + clips > self.batch.size:
                yield group
                group, total = [], 0
            group.append(video)
            total += clips
        if group:
            yield group

    @torch.no_grad()
    def _launch(self, group: list[_Video | VideoError]) -> _Launched:
        videos = [video for video in group if isinstance(video, _Video)]
        parts = self.batch.fitting(
            lambda size: [self.backbone(batch) for batch in self._batches(videos, size)],
            count=sum(len(video.clips) for video in videos),
        )
        outputs = {}
        for name in parts[0] if parts else ():
            values = torch.cat([part[name] for part in parts])
            values = values.half() if values.is_floating_point() else values
            outputs[name] = values.to("cpu", non_blocking=self.on_gpu)
        rows: list[np.ndarray | VideoError] = []
        start = 0
        for video in group:
            rows.append(video if isinstance(video, VideoError) else start + video.rows)
            start += 0 if isinstance(video, VideoError) else len(video.clips)
        done = torch.cuda.current_stream().record_event() if self.on_gpu else None
        return _Launched(rows, outputs, done)

    def _batches(self, videos: list[_Video], size: int) -> Iterator[Tensor]:
        """Preprocessed clips, in order, joined across videos wherever their shapes agree."""
        waiting: list[Tensor] = []
        for video in videos:
            step = max(1, _PREPROCESS_PIXELS // video.frames[0].numel())
            chunks = to_device(video.frames, self.device).split(step)
            frames = torch.cat([self.backbone.preprocess(chunk) for chunk in chunks])
            for numbers in to_device(video.clips, self.device).split(size):
                clips = frames[numbers]
                full = sum(map(len, waiting)) + len(clips) > size
                if waiting and (full or waiting[0].shape[1:] != clips.shape[1:]):
                    yield torch.cat(waiting)
                    waiting = []
                waiting.append(clips)
        if waiting:
            yield torch.cat(waiting)

    def _collect(self, launched: _Launched) -> Iterator[Arrays | VideoError]:
        if launched.done:
            launched.done.synchronize()
        require_finite(*launched.outputs.values())
        outputs = {name: value.numpy() for name, value in launched.outputs.items()}
        for rows in launched.rows:
            yield rows if isinstance(rows, VideoError) else {k: v[rows] for k, v in outputs.items()}
