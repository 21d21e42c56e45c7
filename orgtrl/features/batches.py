"""The feature stores as a network's inputs."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from orgtrl.datasets.corpus import Corpus
from orgtrl.features.store import STREAMS, Store
from orgtrl.system.devices import to_device
from orgtrl.system.errors import OrgtrlError

_DEVICE_SHARE = 0.6  # of the GPU's free memory; the rest is for training
_LOAD_VIDEOS = 256


def network_inputs(streams: Mapping[str, Mapping[str, np.ndarray]]) -> dict[str, Tensor]:
    """Each stream's arrays, with a row for each video, joined as the encoder reads them."""
    frames = [streams[name]["features"] for name in ("appearance", "motion") if name in streams]
    inputs = {}
    if frames:
        inputs["frames"] = torch.from_numpy(np.concatenate(frames, -1))  # v_i = [f_i, m_i]
    if "visual_tokens" in streams:
        inputs["visual_tokens"] = torch.from_numpy(streams["visual_tokens"]["features"])
    if "objects" in streams:
        inputs["objects"] = torch.from_numpy(streams["objects"]["features"])
        inputs["mask"] = torch.from_numpy(streams["objects"]["mask"])
    return inputs


def _is_finite(halves: np.ndarray) -> bool:
    """`np.isfinite` for float16, twenty times as fast: of each sign, no bits reach infinity's."""
    return bool(halves.view(np.int16).max() < 0x7C00 and halves.view(np.uint16).max() < 0xFC00)


class Features:
    """The videos that every stream has. Batches come from the page cache, or from the GPU."""

    def __init__(self, folder: Path, streams: Iterable[str] = STREAMS) -> None:
        streams = list(streams)
        paths = {name: folder / f"{name}.zarr" for name in STREAMS}
        if streams == ["visual_tokens"]:  # a teacher reads these before the others are made
            paths = {name: paths[name] for name in streams}
        stores = {name: Store(path) for name, path in paths.items() if path.exists()}
        stores = {name: store for name, store in stores.items() if store.arrays}
        if "appearance" in stores:  # visual tokens are then the teacher's, and of some videos only
            stores.pop("visual_tokens", None)
        if not stores:
            raise OrgtrlError(f"{folder} holds no features; `dvc repro` extracts them")
        # Streams that the model leaves out count too, so that ablations score the same videos.
        self.videos = set.intersection(*(set(store.rows) for store in stores.values()))
        self.broken = {
            video: why for store in stores.values() for video, why in store.broken.items()
        }
        self.stores = {name: stores[name] for name in streams if name in stores}
        self._held: dict[str, Tensor] = {}
        self._held_rows: dict[str, int] = {}

    @property
    def recipes(self) -> dict[str, dict[str, Any]]:
        return {name: store.recipe for name, store in self.stores.items()}

    @property
    def dims(self) -> dict[str, int]:
        return {name: store.arrays["features"].shape[-1] for name, store in self.stores.items()}

    def videos_of(self, corpus: Corpus) -> list[str]:
        videos = [video for video in corpus.captions if video in self.videos]
        if not videos:
            example = next(iter(corpus.captions))
            raise OrgtrlError(
                f"the {corpus.split} split is empty: all its videos were left out, such as "
                f"{example} ({self.broken.get(example, 'it has no features')})"
            )
        return videos

    def arrays(self, videos: Sequence[str]) -> dict[str, dict[str, np.ndarray]]:
        streams = {}
        for name, store in self.stores.items():
            rows = [store.rows[video] for video in videos]
            streams[name] = {key: array.read(rows) for key, array in store.arrays.items()}
            if not _is_finite(streams[name]["features"]):
                raise OrgtrlError(f"{store.path} is damaged: it holds NaN; rerun the {name} stage")
        return streams

    def hold(self, videos: Sequence[str], device: torch.device) -> None:
        """Keep these videos on a GPU, if they fit."""
        arrays = [array for store in self.stores.values() for array in store.arrays.values()]
        size = len(videos) * sum(array.row_bytes for array in arrays)
        if device.type != "cuda" or size > _DEVICE_SHARE * torch.cuda.mem_get_info(device)[0]:
            return
        for start in range(0, len(videos), _LOAD_VIDEOS):
            chunk = network_inputs(self.arrays(videos[start : start + _LOAD_VIDEOS]))
            for name, values in chunk.items():
                if not start:
                    shape = (len(videos), *values.shape[1:])
                    self._held[name] = values.new_empty(shape, device=device)
                self._held[name][start : start + len(values)] = values
        self._held_rows = {video: row for row, video in enumerate(videos)}

    def inputs(self, videos: Sequence[str], device: torch.device) -> dict[str, Tensor]:
        if self._held and device.type == "cuda":
            rows = to_device(torch.tensor([self._held_rows[video] for video in videos]), device)
            return {name: values.index_select(0, rows) for name, values in self._held.items()}
        return {k: to_device(v, device) for k, v in network_inputs(self.arrays(videos)).items()}
