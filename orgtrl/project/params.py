"""The whole of params.yaml: its sections, which stage reads which, and those that name files."""

import dataclasses
from pathlib import Path
from typing import Any

from orgtrl.datasets.settings import DatasetSettings
from orgtrl.features.backbones.settings import STREAM_SETTINGS
from orgtrl.features.settings import FramesSettings
from orgtrl.generation.settings import PredictSettings
from orgtrl.models.graph.settings import ModelSettings
from orgtrl.models.vision_language.settings import AdapterSettings
from orgtrl.system import hub
from orgtrl.system.errors import OrgtrlError
from orgtrl.system.settings import nearest, parse, read_params
from orgtrl.system.state import project_path
from orgtrl.teachers.settings import SoftTargetsSettings, TeacherSettings
from orgtrl.training.settings import SelfCriticalSettings, TrainSettings

Params = dict[str, Any]  # each section's dataclass

SECTIONS: dict[str, type] = {
    "dataset": DatasetSettings,
    "frames": FramesSettings,
    **STREAM_SETTINGS,
    "teacher": TeacherSettings,
    "soft_targets": SoftTargetsSettings,
    "model": ModelSettings,
    "adapter": AdapterSettings,
    "train": TrainSettings,
    "self_critical": SelfCriticalSettings,
    "predict": PredictSettings,
}
STAGE_PARAMS = {  # the sections, or single keys, that shape each stage's outputs
    "prepare": ["dataset"],
    "frames": ["frames"],
    **{stream: [stream] for stream in STREAM_SETTINGS},
    "teacher": ["teacher"],
    "soft_targets": ["soft_targets"],
    "train": ["model", "adapter", "train"],
    "self_critical": ["self_critical"],
    "predict": ["predict", "dataset.format"],
    "evaluate": [],
    "report": ["dataset.format"],
}
SEEING_PARAMS = {  # and these as well, with a teacher that sees
    "visual_tokens": ["teacher.keyframes"],
    "teacher": ["adapter"],
    "soft_targets": ["dataset.min_count", "dataset.max_vocabulary"],
}
DATASET_PATHS = ("dataset.videos", "dataset.annotations")
SOURCES = (  # a path, or else a hub name, `random` or `none`
    *(f"{stream}.source" for stream in STREAM_SETTINGS),
    *("teacher.model", "model.word_prior", "train.word_vectors", "train.init_from"),
)
PATH_PARAMS = (*DATASET_PATHS, *SOURCES)
SPACY = "spacy:"
_GRAPH_ONLY = {
    **dict.fromkeys(("motion.backend", "objects.backend", "teacher.model"), "none"),
    **{"train.word_vectors": "none", "self_critical.epochs": 0},
}


def parse_params(values: dict[str, Any]) -> Params:
    for section in values.keys() - SECTIONS.keys():
        raise OrgtrlError(
            f"unknown params section {section}; did you mean {nearest(section, SECTIONS)}?"
        )
    params: Params = {
        name: parse(kind, values.get(name, {}), name) for name, kind in SECTIONS.items()
    }
    prior, appearance = params["model"].word_prior, params["appearance"]
    is_other = prior != "none" and Path(prior) != Path(appearance.source)
    if is_other and appearance.backend != "precomputed":
        raise OrgtrlError(
            f"model.word_prior must be none or the model that makes the appearance features, "
            f"{appearance.source}, not {prior}"
        )
    _check_one_captioner(params)
    _check_teacher(params)
    return params


def tunes_adapter(params: Params) -> bool:
    """Whether the captioner is a vision-language model, and not the paper's network."""
    return bool(params["appearance"].backend == "none")


def teacher_sees(params: Params) -> bool:
    """Whether a vision-language model teaches the paper's network."""
    return not tunes_adapter(params) and params["visual_tokens"].backend != "none"


def _check_teacher(params: Params) -> None:
    teacher, source = params["teacher"].model, params["visual_tokens"].source
    if teacher_sees(params) and Path(teacher) != Path(source):
        raise OrgtrlError(
            f"beside appearance features, visual tokens are for a teacher that sees: set "
            f"teacher.model to {source}, or one of appearance.backend and visual_tokens.backend "
            "to none"
        )
    if params["soft_targets"].written_captions and not teacher_sees(params):
        raise OrgtrlError(
            "soft_targets.written_captions needs a teacher that sees, as in the distilled preset"
        )
    if params["dataset"].bare_videos and not params["soft_targets"].written_captions:
        raise OrgtrlError(
            "dataset.bare_videos needs soft_targets.written_captions, as in the distilled preset"
        )


def _check_one_captioner(params: Params) -> None:
    if tunes_adapter(params) and params["visual_tokens"].backend == "none":
        raise OrgtrlError(
            "appearance.backend and visual_tokens.backend cannot both be none: the paper's "
            "network reads the first, and a vision-language model the second"
        )
    for key, off in _GRAPH_ONLY.items() if tunes_adapter(params) else ():
        if value_of(params, key) != off:
            raise OrgtrlError(f"{key} must be {off} for a vision-language model")


def load_params() -> Params:
    """./params.yaml, checked, with each path as this process must name it."""
    if not Path("params.yaml").is_file():
        raise OrgtrlError(f"{Path.cwd()} has no params.yaml; make a project with `orgtrl init`")
    params = parse_params(read_params(Path("params.yaml")))
    for key in PATH_PARAMS:
        section, name = key.split(".")
        if (path := named_path(params, key)) and project_path(path) != Path(path):
            found = value_of(params, key).replace(path, str(project_path(path)))
            params[section] = dataclasses.replace(params[section], **{name: found})
    return params


def value_of(params: Params, key: str) -> Any:
    section, name = key.split(".")
    return getattr(params[section], name)


def named_path(params: Params, key: str) -> str | None:
    """What a param of `PATH_PARAMS` would read if it is a path; None if it reads nothing."""
    section = params[key.partition(".")[0]]
    if key in DATASET_PATHS:
        return None if section.format == "demo" else str(value_of(params, key))
    is_off = getattr(section, "backend", None) == "none"
    source = str(value_of(params, key))
    return None if is_off or source in ("none", hub.RANDOM) else source.removeprefix(SPACY)
