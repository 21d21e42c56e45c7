"""Editing params.yaml in place, with its comments kept."""

import dataclasses
import io
import os
from pathlib import Path
from typing import Any, get_type_hints

from ruamel.yaml import YAML, YAMLError

from orgtrl.project.outputs import check_no_input_inside
from orgtrl.project.params import PATH_PARAMS, SECTIONS, parse_params
from orgtrl.system import hub
from orgtrl.system.errors import OrgtrlError
from orgtrl.system.files import write_text
from orgtrl.system.settings import nearest, read_params

PRESETS = Path(__file__).with_name("presets")
_OF_THE_USERS_FILES = {"dataset.columns"}  # no preset resets it, as none resets the paths


def load(path: Path) -> Any:
    read_params(path)  # for its clear errors
    try:
        return _yaml().load(path)
    except YAMLError as error:
        raise OrgtrlError(f"{path} is not valid YAML: {' '.join(str(error).split())}") from None


def save(params: Any, path: Path) -> None:
    write_text(path, _dumped(params))


def edit(params: Any, project: Path, preset: str | None, assignments: list[str]) -> None:
    """Apply a preset and then each KEY=VALUE, and check the result."""
    if preset:
        apply_preset(params, preset)
    hints = {f"{s}.{k}": v for s, kind in SECTIONS.items() for k, v in get_type_hints(kind).items()}
    for assignment in assignments:
        key, equals, text = (part.strip() for part in assignment.partition("="))
        if not equals:
            raise OrgtrlError(f"--set takes KEY=VALUE, not {assignment!r}")
        if key not in hints:
            raise OrgtrlError(f"unknown param {key}; did you mean {nearest(key, hints)}?")
        section, name = key.split(".")
        value = text if hints[key] is str else _scalar(text)
        params.setdefault(section, {})[name] = (
            _path_from(project, text) if key in PATH_PARAMS else value
        )
    check_no_input_inside(project, parse_params(YAML(typ="safe").load(_dumped(params))))


def apply_preset(params: Any, preset: str) -> None:
    for section, values in preset_values(preset).items():
        for name, value in values.items():
            is_kept = f"{section}.{name}" in _OF_THE_USERS_FILES
            if not is_kept and params.setdefault(section, {}).get(name) != value:
                params[section][name] = value


def preset_values(preset: str) -> dict[str, dict[str, Any]]:
    """A preset lists how it differs from its `base`, or else from the paper's defaults."""
    presets = {file.stem: file for file in sorted(PRESETS.glob("*.yaml"))}
    if preset not in presets:
        raise OrgtrlError(f"there is no preset {preset}; there are {', '.join(presets)}")
    changes = read_params(presets[preset])
    defaults = {section: _defaults(section) for section in SECTIONS}
    base = preset_values(changes["base"]) if "base" in changes else defaults
    return {section: values | changes.get(section, {}) for section, values in base.items()}


def with_every_key(params: Any) -> Any:
    """Those that a later release added, at their defaults: `dvc exp run -S` sets no new key."""
    for section in SECTIONS:
        for name, value in _defaults(section).items():
            params.setdefault(section, {}).setdefault(name, value)
    return params


def _defaults(section: str) -> dict[str, Any]:
    fields = dataclasses.fields(SECTIONS[section])
    return {f.name: f.default for f in fields if f.default is not dataclasses.MISSING}


def _yaml() -> YAML:
    yaml = YAML()
    yaml.preserve_quotes, yaml.width = True, 4096
    return yaml


def _dumped(params: Any) -> str:
    text = io.StringIO()
    _yaml().dump(params, text)
    return text.getvalue()


def _scalar(text: str) -> Any:
    try:
        return YAML(typ="safe").load(text)
    except YAMLError:
        return text


def _path_from(project: Path, text: str) -> str:
    """A path typed in this folder, as the project must name it. Other values stay as they are."""
    path = Path(text).expanduser()
    if not text or text in ("none", hub.RANDOM) or not (path.exists() or text.startswith("~")):
        return text
    whole, root = Path(os.path.abspath(path)), Path(os.path.abspath(project))
    stays_relative = not path.is_absolute() and whole.is_relative_to(root)
    return str(whole.relative_to(root) if stays_relative else whole)
