"""A vision-language model, with or without an adapter, as a `CaptionModel`."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor

from orgtrl.features.backbones.requirements import VISION_LANGUAGE_PARTS
from orgtrl.features.backbones.settings import VisualTokensSettings
from orgtrl.features.recipe import Recipe, locate, make_recipe
from orgtrl.models.interface import Capacity, CaptionModel, Inputs
from orgtrl.models.vision_language import adapter
from orgtrl.models.vision_language.inference import LanguageInference, SentenceInference
from orgtrl.models.vision_language.language_model import LanguageModel
from orgtrl.models.vision_language.settings import DEFAULT_PROMPT
from orgtrl.system import hub
from orgtrl.system.devices import fast_dtype
from orgtrl.system.errors import OrgtrlError, first_line

STREAM = "visual_tokens"
# How the untuned model captions. docs/results.md has what each is worth.
_UNTUNED_KEYFRAMES, _UNTUNED_DECODING = 3, {"beam_size": 1}
_SENTENCE_TOKENS, _ANSWER_TOKENS, _PROMPT_CHARACTERS = 32, 384, 5000


@dataclass(kw_only=True)
class VisionLanguageModel(CaptionModel):
    kind = "vision_language"
    temperatures = (0.7,)
    cpu_capacity, gpu_capacity = Capacity(rows=384, videos=16), Capacity(rows=3072, videos=64)
    rounding = 1.0  # it runs in 16 bits on one machine, and in 32 on the next

    network: LanguageModel
    prompt: str = DEFAULT_PROMPT
    max_tokens: int = _SENTENCE_TOKENS
    one_sentence: bool = True  # an untuned model is held to one short one

    @classmethod
    def untuned(cls, source: str, device: torch.device) -> Self:
        settings = VisualTokensSettings("transformers", source)
        model = cls.of_recipe(make_recipe(STREAM, settings, _UNTUNED_KEYFRAMES), device)
        return replace(model, decoding=_UNTUNED_DECODING)

    @classmethod
    def of_recipe(cls, recipe: Recipe, device: torch.device, folder: Path | None = None) -> Self:
        """The language half of the model whose vision half the recipe names."""
        source = locate(STREAM, recipe, folder)
        weights = Path(str(hub.fetch(source, f"{STREAM}.source", VISION_LANGUAGE_PARTS).path))
        try:
            # Hidden states overflow float16, so this takes the type that training would.
            network = LanguageModel(weights, fast_dtype(device, training=True))
        except Exception as error:  # each library has its own ways to dislike a file
            raise OrgtrlError(f"{source} does not load: {first_line(error)}") from None
        try:
            return cls(network=network.to(device), recipes={STREAM: recipe})
        except torch.OutOfMemoryError:
            raise OrgtrlError(
                f"{source} does not fit into the GPU's free memory; set ORGTRL_DEVICE=cpu"
            ) from None

    def asked(self, prompt: str) -> Self:
        """The model that gives its likeliest answer to `prompt`, however long."""
        if not 0 < len(prompt.strip()) <= _PROMPT_CHARACTERS:
            raise OrgtrlError(f"a prompt takes 1 to {_PROMPT_CHARACTERS:,} characters")
        free = replace(self, prompt=prompt, max_tokens=_ANSWER_TOKENS, one_sentence=False)
        return replace(free, decoding={"beam_size": 1}, training_videos=None, word_counts=None)

    @property
    def dims(self) -> dict[str, int]:
        return {STREAM: self.network.family.token_width}

    @cached_property
    def prompt_tokens(self) -> Tensor:
        return self.network.prompt(self.recipes[STREAM]["keyframes"], self.prompt)

    def inference(self, inputs: Inputs) -> LanguageInference:
        kind = SentenceInference if self.one_sentence else LanguageInference
        return kind(self.network, self.prompt_tokens, inputs[STREAM].flatten(1, 2), self.max_tokens)

    def text(self, tokens: Sequence[int]) -> str:
        text = " ".join(self.network.text(tokens).split())
        if self.one_sentence:
            text = text[:1].upper() + text[1:].rstrip(".,;:") + "."
        return text

    def is_whole(self, tokens: Sequence[int]) -> bool:
        return len(tokens) < self.max_tokens

    def probe(self) -> LanguageInference:
        shape = (1, self.network.family.tokens_per_frame, self.dims[STREAM])
        visual = torch.tensor(np.random.RandomState(0).standard_normal(shape), device=self.device)
        return LanguageInference(self.network, self.network.prompt(1, self.prompt), visual, 8)

    def write_files(self, folder: Path) -> dict[str, Any]:
        adapter.write(self.network, folder, self.recipes[STREAM]["source"])
        names = ("prompt", "max_tokens", "one_sentence")
        return {"model": {name: getattr(self, name) for name in names}}

    @classmethod
    def read_files(cls, folder: Path, config: dict[str, Any], device: torch.device) -> Self:
        model = cls.of_recipe(config["recipes"][STREAM], device, folder)
        adapter.read(model.network, folder)
        return replace(model, **config["model"])
