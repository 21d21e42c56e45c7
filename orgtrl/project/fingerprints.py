"""All that decides a stage's outputs, other than earlier stages' outputs, as one small file.

DVC follows neither imports nor library versions, and takes a file with its size and time kept for
the same file. So each stage depends on its fingerprint: its params, its code, and the content of
the files that its params name. No path is in it, so moving an input reruns nothing.
"""

import dataclasses
from contextlib import suppress
from importlib import metadata
from pathlib import Path
from typing import Any

from orgtrl.datasets.formats import annotation_files
from orgtrl.evaluation.java import has_java
from orgtrl.features.backbones.settings import STREAM_SETTINGS
from orgtrl.features.recipe import backend_name
from orgtrl.project.params import (
    DATASET_PATHS,
    PATH_PARAMS,
    SEEING_PARAMS,
    SPACY,
    STAGE_PARAMS,
    Params,
    named_path,
    teacher_sees,
    tunes_adapter,
    value_of,
)
from orgtrl.project.preflight import check_resources
from orgtrl.system import hub
from orgtrl.system.cache import file_digests
from orgtrl.system.code import describe_code
from orgtrl.system.errors import OrgtrlError
from orgtrl.system.files import digest_path, digest_value, read_json, write_json
from orgtrl.system.progress import note
from orgtrl.system.state import STATE, retry_flag
from orgtrl.video.listing import list_videos

FOLDER = Path("data/fingerprints")
_TEMPLATES = Path(__file__).parents[1] / "report" / "templates"
_FOUND = STATE / "inputs.json"  # the params whose files this copy of the project has had
_OTHER_KIND = {  # the code that a stage does not run, by whether its model is a vision-language one
    False: ("orgtrl.models.vision_language", "orgtrl.training.adapter", "orgtrl.teachers.seeing"),
    True: ("orgtrl.models.graph", "orgtrl.training.likelihood", "orgtrl.training.self_critical"),
}

Fingerprint = dict[str, Any]


def write_fingerprints(params: Params) -> None:
    """For every stage. Nothing is written unless all is in order."""
    try:
        new = {stage: fingerprint(stage, params) for stage in STAGE_PARAMS}
    except OrgtrlError:
        check_resources(params)  # it knows more, such as where to download a file
        raise
    if any(new[stage]["inputs"] != _stored(stage).get("inputs") for stage in new):
        check_resources(params)
    for stage, values in new.items():
        values["retries"] += retry_flag(stage).exists()
        _store(stage, values)
        retry_flag(stage).unlink(missing_ok=True)


def refresh_fingerprint(stage: str, params: Params) -> None:
    """DVC records a stage's deps when it ends, and they must be what it really ran with.

    The params or the code may have been edited since the run began, or `--single-item` given.
    """
    if stage in STAGE_PARAMS and _stored(stage):
        _store(stage, fingerprint(stage, params))


def fingerprint(stage: str, params: Params) -> Fingerprint:
    seeing = SEEING_PARAMS.get(stage, []) if teacher_sees(params) else []
    keys = [key for name in STAGE_PARAMS[stage] + seeing for key in _keys(name, params)]
    stored = _stored(stage)
    modules = [f"orgtrl.stages.{stage}"]
    if stage in STREAM_SETTINGS:
        modules.append(backend_name(stage, params[stage].backend))
    unused = _OTHER_KIND[tunes_adapter(params) or bool(seeing)]
    code: dict[str, Any] = describe_code(*modules, unused=unused)
    if stage == "evaluate":
        code["java"] = has_java()
    if stage == "report":
        code["templates"] = digest_path(_TEMPLATES)[:16]
    return {
        "params": {key: value_of(params, key) for key in keys if key not in PATH_PARAMS},
        "inputs": {
            key: _identity_or_pulled(key, params, stored.get("inputs", {}))
            for key in keys
            if key in PATH_PARAMS
        },
        "code": code,
        "retries": stored.get("retries", 0),
    }


def _keys(name: str, params: Params) -> list[str]:
    return [name] if "." in name else [f"{name}.{f.name}" for f in dataclasses.fields(params[name])]


def _identity_or_pulled(key: str, params: Params, stored: dict[str, Any]) -> str | None:
    """A clone has the outputs of `dvc pull` and no inputs, which then count as unchanged."""
    found = set(read_json(_FOUND)) if _FOUND.exists() else set()
    try:
        identity = _identity(key, params)
    except OrgtrlError:
        if key in found or not _is_as_locked(key, params) or key not in stored:
            raise
        note(f"{key}: {value_of(params, key)} is not here; keeping the outputs that it made")
        return str(stored[key])
    if key not in found:
        write_json(_FOUND, sorted({*found, key}))
    return identity


def _is_as_locked(key: str, params: Params) -> bool:
    from orgtrl.project.outputs import locked_stages

    section, name = key.split(".")
    locked = locked_stages().get("fingerprint", {}).get("params", {}).get("params.yaml", {})
    return bool(locked.get(section, {}).get(name) == value_of(params, key))


def _identity(key: str, params: Params) -> str | None:
    source, path = value_of(params, key), named_path(params, key)
    if path is None:
        return None if key in DATASET_PATHS else "random" if source == hub.RANDOM else "none"
    if key in DATASET_PATHS:
        return _dataset_identity(key, Path(path), params)
    if source.startswith(SPACY) and not Path(path).exists():
        with suppress(metadata.PackageNotFoundError):
            return f"{source} {metadata.version(path)}"
        return str(source)
    return hub.identify(path, key)


def _dataset_identity(key: str, path: Path, params: Params) -> str:
    from orgtrl.datasets.formats import advice

    folder = path if path.is_dir() else path.parent
    if key == "dataset.videos":
        names = list_videos(path)
        streams = {params[stream].backend for stream in STREAM_SETTINGS}
        is_needed = bool(streams - {"precomputed", "none"})
    else:
        files = annotation_files(params["dataset"].format, path)
        names, is_needed = [file.relative_to(folder).as_posix() for file in files], True
    if is_needed and not names:
        problem = "is empty" if path.exists() else "does not exist"
        raise OrgtrlError(f"{key}: {path} {problem}; {advice(params['dataset'].format)}")
    return digest_value(list(zip(names, file_digests(folder, names), strict=True)))


def _stored(stage: str) -> Fingerprint:
    try:
        return dict(read_json(FOLDER / f"{stage}.json"))
    except OrgtrlError:
        return {}


def _store(stage: str, values: Fingerprint) -> None:
    if values != _stored(stage):
        write_json(FOLDER / f"{stage}.json", values)
