"""The paper's network with its vocabulary, as a `CaptionModel`."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch

from orgtrl.datasets.vocabulary import Vocabulary
from orgtrl.models.graph.inference import GraphInference
from orgtrl.models.graph.network import CaptionNetwork
from orgtrl.models.graph.settings import ModelSettings
from orgtrl.models.interface import Capacity, CaptionModel, Inputs
from orgtrl.system.tensor_files import read_tensors, write_tensors

_PROBE_SHAPE = (2, 4, 3)  # videos, keyframes, objects


@dataclass(kw_only=True)
class GraphModel(CaptionModel):
    kind = "graph"
    temperatures = (0.6, 1.0)  # plain samples stand in well for references, but few are sentences
    cpu_capacity, gpu_capacity = Capacity(rows=640, videos=256), Capacity(rows=8192, videos=256)
    rounding = 0.01

    network: CaptionNetwork
    vocabulary: Vocabulary

    @property
    def dims(self) -> dict[str, int]:
        return self.network.dims

    def inference(self, inputs: Inputs) -> GraphInference:
        return GraphInference(self.network, inputs, self.vocabulary.max_words)

    def text(self, tokens: Sequence[int]) -> str:
        return self.vocabulary.decode(tokens)

    def probe(self) -> GraphInference:
        encoder, draws = self.network.encoder, np.random.RandomState(0)  # its stream is frozen

        def like_training(projection: Any, shape: tuple[int, ...]) -> torch.Tensor:
            noise = draws.standard_normal((*shape, len(projection.mean)))
            return projection.mean + projection.mean.new_tensor(noise) / projection.scale

        inputs = {"frames": like_training(encoder.frames, _PROBE_SHAPE[:2])}
        if "objects" in self.dims:
            inputs["objects"] = like_training(encoder.objects, _PROBE_SHAPE)
            inputs["mask"] = torch.ones(_PROBE_SHAPE, dtype=torch.bool, device=self.device)
        return self.inference(inputs)

    def write_files(self, folder: Path) -> dict[str, Any]:
        write_tensors(folder / "model.safetensors", self.network.state_dict())
        self.vocabulary.write(folder / "vocabulary.json")
        return {"model": asdict(self.network.settings)}

    @classmethod
    def read_files(cls, folder: Path, config: dict[str, Any], device: torch.device) -> Self:
        """Formats 1 and 2 lack some settings, and the defaults are what they did."""
        vocabulary = Vocabulary.read(folder / "vocabulary.json")
        network = CaptionNetwork(ModelSettings(**config["model"]), len(vocabulary), config["dims"])
        network.load_state_dict(read_tensors(folder / "model.safetensors"))
        network.to(device).eval()
        return cls(network=network, vocabulary=vocabulary, recipes=config["recipes"])
