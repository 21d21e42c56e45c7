"""A recipe: all that decides a stream's features. It travels with the store and with the model."""

import importlib
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

from orgtrl import sources
from orgtrl.backbones.requirements import check_requirements
from orgtrl.backbones.settings import STREAM_SETTINGS, StreamSettings
from orgtrl.errors import OrgtrlError, first_line
from orgtrl.params import parse

if TYPE_CHECKING:
    from orgtrl.backbones.base import Backbone

Recipe = dict[str, Any]


def make_recipe(stream: str, settings: StreamSettings, keyframes: int) -> Recipe:
    if settings.backend == "none":
        return {"backend": "none"}
    check_requirements(stream, settings)
    recipe = {**asdict(settings), "keyframes": keyframes}
    if settings.backend == "precomputed":
        return recipe
    weights = sources.fetch(settings.source, f"{stream}.source")
    return {**recipe, "weights": weights.identity, "untrained": weights.path is None}


def backend_module(stream: str, backend: str) -> Any:
    return importlib.import_module(f"orgtrl.backbones.{stream}.{backend}")


def build_backbone(stream: str, recipe: Recipe, model_folder: Path | None = None) -> "Backbone":
    """The recipe's network with exactly the recipe's weights, in float32 on the CPU."""
    import torch

    values = {k: v for k, v in recipe.items() if k not in ("keyframes", "weights", "untrained")}
    values["source"] = _locate(recipe, model_folder)
    settings = parse(STREAM_SETTINGS[stream], values, stream)
    check_requirements(stream, settings)
    weights = sources.fetch(settings.source, f"{stream}.source")
    if weights.identity != recipe["weights"]:
        raise OrgtrlError(f"{settings.source} is not the {stream} weights that the model expects")
    network = backend_module(stream, settings.backend).Network
    try:
        with torch.random.fork_rng(devices=[]):
            torch.random.default_generator.manual_seed(0)  # the same untrained weights every time
            backbone: Backbone = network(weights.path, settings)
    except Exception as error:  # each library has its own ways to dislike a file
        raise OrgtrlError(
            f"{stream}.source: {recipe['source']} does not load as a {settings.backend} model: "
            f"{first_line(error)}"
        ) from None
    return backbone.eval().requires_grad_(False)


def _locate(recipe: Recipe, model_folder: Path | None) -> str:
    source: str = recipe["source"]
    if len(recipe["weights"]) == 40:  # a hub commit; the digest of a local file is longer
        return f"{source.partition('@')[0]}@{recipe['weights']}"
    if model_folder and source != sources.RANDOM:
        # A moved model finds local weights inside its folder, or in the project around it.
        for place in (model_folder / Path(source).name, model_folder / ".." / ".." / source):
            if place.exists():
                return str(place)
    return source
