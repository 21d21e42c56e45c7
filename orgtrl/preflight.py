"""The checks that every stage makes first, so that a mistake costs seconds and not hours.

They refuse or pass, and never shape an output, so this module is not among the stages' DVC deps.
"""

from typing import Any

from orgtrl import sources
from orgtrl.backbones.requirements import check_requirements
from orgtrl.backbones.settings import STREAM_SETTINGS
from orgtrl.datasets.settings import DatasetSettings
from orgtrl.decoding.settings import PredictSettings
from orgtrl.errors import OrgtrlError
from orgtrl.extraction.settings import FramesSettings
from orgtrl.model.settings import ModelSettings
from orgtrl.params import nearest, parse
from orgtrl.teacher.settings import SoftTargetsSettings, TeacherSettings
from orgtrl.training.settings import SelfCriticalSettings, TrainSettings

SECTIONS: dict[str, type] = {
    "dataset": DatasetSettings,
    "frames": FramesSettings,
    **STREAM_SETTINGS,
    "teacher": TeacherSettings,
    "soft_targets": SoftTargetsSettings,
    "model": ModelSettings,
    "train": TrainSettings,
    "self_critical": SelfCriticalSettings,
    "predict": PredictSettings,
}
_PRECOMPUTED_SAMPLE = 100


def check_params(params: dict[str, Any]) -> dict[str, Any]:
    for section in params:
        if section not in SECTIONS:
            raise OrgtrlError(
                f"unknown params section {section}; did you mean {nearest(section, SECTIONS)}?"
            )
    settings: dict[str, Any] = {
        name: parse(kind, params.get(name), name) for name, kind in SECTIONS.items()
    }
    prior, appearance = settings["model"].word_prior, settings["appearance"]
    if prior not in ("none", appearance.source) and appearance.backend != "precomputed":
        raise OrgtrlError(
            f"model.word_prior must be none or the model that makes the appearance features, "
            f"{appearance.source}, not {prior}"
        )
    return settings


def check_resources(params: dict[str, Any]) -> None:
    """Weights, features and libraries that some stage will need."""
    from orgtrl.training.word_vectors import check_word_vectors

    settings = check_params(params)
    for stream in STREAM_SETTINGS:
        check_requirements(stream, settings[stream])
        if settings[stream].backend == "precomputed":
            _check_some_features(stream, settings[stream], settings["frames"].keyframes)
    models = {
        "teacher.model": settings["teacher"].model,
        "model.word_prior": settings["model"].word_prior,
    }
    for key, source in models.items():
        if source != "none":
            sources.check(source, key)
    check_word_vectors(settings["train"].word_vectors)


def _check_some_features(stream: str, settings: Any, keyframes: int) -> None:
    """The stream's own stage checks them all."""
    from orgtrl.extraction.precomputed import Precomputed
    from orgtrl.extraction.recipe import make_recipe

    source = Precomputed(stream, make_recipe(stream, settings, keyframes))
    for name in list(source.readers)[:_PRECOMPUTED_SAMPLE]:
        source.read(name)
