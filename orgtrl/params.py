"""Turn a section of params.yaml into its owner's dataclass, refusing what does not fit.

This module knows no keys: each section is declared in the `settings.py` beside the code it steers.
"""

import dataclasses
import difflib
import math
import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from types import UnionType
from typing import Annotated, Any, Literal, TypeVar, Union, get_args, get_origin, get_type_hints

import yaml

from orgtrl.errors import OrgtrlError

Settings = TypeVar("Settings")


@dataclasses.dataclass(frozen=True)
class Range:
    low: float
    high: float = math.inf

    def __str__(self) -> str:
        if self.high == math.inf:
            return f"of at least {self.low:g}"
        return f"from {self.low:g} to {self.high:g}"


Count = Annotated[int, Range(0)]
Positive = Annotated[int, Range(1)]
Share = Annotated[float, Range(0, 1)]
LearningRate = Annotated[float, Range(1e-12)]


def read_params(path: Path) -> dict[str, Any]:
    try:
        params = yaml.safe_load(path.read_bytes())
    except yaml.YAMLError as error:
        raise OrgtrlError(f"{path} is not valid YAML: {' '.join(str(error).split())}") from None
    if not isinstance(params, dict):
        raise OrgtrlError(f"{path} holds no sections")
    return params


def nearest(word: object, choices: Iterable[str]) -> str:
    return difflib.get_close_matches(str(word).lower(), list(choices), n=1, cutoff=0)[0]


def parse(kind: type[Settings], values: object, section: str) -> Settings:
    """Build the dataclass `kind` from `values`, naming `section` in any error."""
    if not isinstance(values, dict):
        raise OrgtrlError(f"the params section {section} is missing, or holds no keys")
    hints = get_type_hints(kind, include_extras=True)
    for key in values:
        if key not in hints:
            raise OrgtrlError(
                f"unknown param {section}.{key}; did you mean {section}.{nearest(key, hints)}?"
            )
    for field in dataclasses.fields(kind):  # type: ignore[arg-type]
        if field.name not in values and field.default is dataclasses.MISSING:
            raise OrgtrlError(f"the param {section}.{field.name} is missing")
    return kind(**{k: _checked(v, hints[k], f"{section}.{k}") for k, v in values.items()})


def _checked(value: object, hint: Any, key: str) -> object:
    options = get_args(hint) if get_origin(hint) in (Union, UnionType) else (hint,)
    for option in options:
        with suppress(ValueError):
            return _converted(value, option)
    message = f"{key} must be {' or '.join(map(_described, options))}, not {value!r}"
    if get_origin(hint) is Literal:
        message += f"; did you mean {nearest(value, get_args(hint))}?"
    raise OrgtrlError(message)


def _converted(value: object, hint: Any) -> object:
    if get_origin(hint) is Literal:
        fits = value in get_args(hint)
    elif get_origin(hint) is Annotated:
        kind, bounds = get_args(hint)
        # PyYAML follows YAML 1.1, where 3e-4 is text; DVC reads it as a number.
        value = number = kind(str(value))
        fits = math.isfinite(number) and bounds.low <= number <= bounds.high
    else:
        fits = type(value) is hint and value != ""
    if not fits:
        raise ValueError(value)
    return value


def _described(hint: Any) -> str:
    if get_origin(hint) is Literal:
        return " or ".join(get_args(hint))
    if get_origin(hint) is Annotated:
        kind, bounds = get_args(hint)
        return f"{'a whole number' if kind is int else 'a number'} {bounds}"
    return "true or false" if hint is bool else "text"


def environment_number(name: str, default: int) -> int:
    """A machine setting. These are never params, so that changing one reruns no stage."""
    value = os.environ.get(name) or default
    return int(str(_checked(value, Positive, name)))
