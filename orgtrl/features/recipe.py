"""A recipe: all that decides a stream's features. It travels with the store and with the model."""

import importlib
import json
import math
import re
from collections.abc import Iterator
from dataclasses import asdict, fields
from pathlib import Path
from typing import TYPE_CHECKING, Any

from orgtrl.features.backbones.requirements import check_requirements, needed_parts
from orgtrl.features.backbones.settings import STREAM_SETTINGS, StreamSettings
from orgtrl.system import hub
from orgtrl.system.cache import cached, content_digest
from orgtrl.system.code import code_digest
from orgtrl.system.errors import OrgtrlError, first_line
from orgtrl.system.settings import parse, read_params

if TYPE_CHECKING:
    from orgtrl.features.backbones.base import Backbone

Recipe = dict[str, Any]
SHORTCUTS = ("int8", "min_change")  # a recipe has only those that it takes
_ROUNDING = 0.02  # how far another machine's float32 may move a probe, as a share of its length


def make_recipe(stream: str, settings: StreamSettings, keyframes: int) -> Recipe:
    if settings.backend == "none":
        return {"backend": "none"}
    check_requirements(stream, settings)
    values = asdict(settings)
    shortcuts = {name: value for name in SHORTCUTS if (value := values.pop(name, None))}
    recipe = {"keyframes": keyframes, **values}
    if settings.backend == "precomputed":
        return recipe | {"source": hub.LOCAL}
    recipe |= shortcuts
    if (stream, settings.backend) == ("appearance", "transformers"):
        recipe["preprocessing"] = "processor"  # a stored recipe without this keeps its own
    weights = hub.fetch(settings.source, f"{stream}.source", needed_parts(stream, settings.backend))
    return recipe | {
        "source": weights.name,
        "from_hub": hub.is_hub_name(settings.source),
        "weights": weights.identity,
        "untrained": weights.path is None,
    }


def migrated(recipe: Recipe) -> Recipe:
    """A stored recipe in today's form. Model formats 1 and 2 and store format 1 lack `from_hub`."""
    if "weights" not in recipe or "from_hub" in recipe:
        return recipe
    return recipe | {"from_hub": bool(re.fullmatch("[0-9a-f]{40}", recipe["weights"]))}  # a commit


def backend_name(stream: str, backend: str) -> str:
    return f"orgtrl.features.backbones.{stream}.{backend}"


def backend_module(stream: str, backend: str) -> Any:
    return importlib.import_module(backend_name(stream, backend))


def build_backbone(stream: str, recipe: Recipe, model_folder: Path | None = None) -> "Backbone":
    """The recipe's network with exactly the recipe's weights, in float32 on the CPU."""
    import torch

    kind = STREAM_SETTINGS[stream]
    values = {field.name: recipe[field.name] for field in fields(kind) if field.name in recipe}
    settings = parse(kind, values | {"source": locate(stream, recipe, model_folder)}, stream)
    check_requirements(stream, settings)
    weights = hub.fetch(settings.source, f"{stream}.source", needed_parts(stream, settings.backend))
    network = backend_module(stream, settings.backend).Network
    try:
        with torch.random.fork_rng(devices=[]):
            torch.random.default_generator.manual_seed(0)  # the same untrained weights every time
            backbone: Backbone = network(weights.path, settings)
            backbone.keep_to(recipe)
    except Exception as error:  # each library has its own ways to dislike a file
        raise OrgtrlError(
            f"{stream}.source: {settings.source} does not load as a {settings.backend} model: "
            f"{first_line(error)}"
        ) from None
    backbone.eval().requires_grad_(False)
    backbone.int8, backbone.min_change = recipe.get("int8", False), recipe.get("min_change", 0.0)
    if (expected := recipe.get("probe")) and not _agree(_probe(stream, recipe, backbone), expected):
        raise OrgtrlError(
            f"this model's {stream} features were made by code that computes something else than "
            "the installed orgtrl; install that code, or run `dvc repro` to make the model again"
        )
    return backbone


def recipe_key(stream: str, recipe: Recipe) -> list[object]:
    """All that decides the features of a given video: the recipe, the weights and the code."""
    code = code_digest(backend_name(stream, recipe["backend"]), "orgtrl.features.engine")
    return [{k: v for k, v in recipe.items() if k not in ("source", "from_hub", "probe")}, code]


def with_probe(stream: str, recipe: Recipe) -> Recipe:
    """The recipe, with numbers by which `build_backbone` can tell that its code is the same."""
    return recipe if recipe["untrained"] else recipe | {"probe": _probe(stream, recipe)}


def _probe(stream: str, recipe: Recipe, backbone: "Backbone | None" = None) -> list[float]:
    def compute() -> bytes:
        from orgtrl.features.probe import probe_features

        return json.dumps(probe_features(backbone or build_backbone(stream, recipe))).encode()

    return list(json.loads(cached("backbones", recipe_key(stream, recipe), compute)))


def _agree(found: list[float], expected: list[float]) -> bool:
    same_size = len(found) == len(expected)
    return same_size and math.dist(found, expected) <= _ROUNDING * math.hypot(*expected)


def locate(stream: str, recipe: Recipe, model_folder: Path | None = None) -> str:
    """A source that has the recipe's weights: a hub commit, or a path with their digest."""
    source, identity = recipe["source"], recipe["weights"]
    if source == hub.RANDOM:
        return hub.RANDOM
    if migrated(recipe)["from_hub"]:
        return f"{source.partition('@')[0]}@{identity}"
    for place in _places(stream, recipe, model_folder):
        # Before format 3, a folder's digest took in its hidden files too.
        if place.exists() and any(content_digest(place, h) == identity for h in (False, True)):
            return str(place)
    raise OrgtrlError(
        f"the {stream} weights that made this model's features are not here, or have changed "
        f"(a {recipe['backend']} source with SHA-256 {identity[:12]}); copy them into "
        f"{model_folder or 'the model folder'}, or name them as {stream}.source in its project"
    )


def _places(stream: str, recipe: Recipe, model_folder: Path | None) -> Iterator[Path]:
    if last := hub.last_seen(recipe["weights"]):
        yield last
    for project in (Path(), *(model_folder.absolute().parents if model_folder else ())):
        if (project / "dvc.yaml").is_file() and (project / "params.yaml").is_file():
            named = read_params(project / "params.yaml").get(stream, {}).get("source")
            yield from (
                project / Path(str(path)).expanduser() for path in (named, recipe["source"])
            )
    yield Path(recipe["source"])
    yield from sorted(model_folder.iterdir()) if model_folder else ()
