"""The `dataset` section of params.yaml."""

import re
from typing import Annotated, Any, Literal

from pydantic import Field

from orgtrl.system.errors import OrgtrlError
from orgtrl.system.settings import Positive, section

Format = Literal["demo", "msvd", "msrvtt", "vatex", "table"]
ColumnsParam = str | dict[str, Any]
NamedColumns = dict[str, list[str]]  # a role and its columns; none turns the role off
MAX_WORDS = 256
_ROLES = ("video", "caption", "split", "start", "end")


@section
class DatasetSettings:
    format: Format
    videos: str
    annotations: str
    max_words: Literal["auto"] | Annotated[int, Field(ge=1, le=MAX_WORDS)] = "auto"
    punctuation: Literal["auto", "keep", "remove"] = "auto"
    min_count: Positive = 2
    max_vocabulary: Positive | Literal["all"] = "all"
    columns: ColumnsParam = "auto"
    bare_videos: bool = False

    def __post_init__(self) -> None:
        named_columns(self.columns)

    def text_rules(self) -> tuple[int, bool]:
        """The word limit and whether punctuation is kept. `auto` is the paper's rule (4.2)."""
        vatex = self.format == "vatex"
        max_words = (30 if vatex else 24) if self.max_words == "auto" else self.max_words
        return max_words, vatex if self.punctuation == "auto" else self.punctuation == "keep"


def named_columns(param: ColumnsParam) -> NamedColumns:
    """From `auto`, a mapping, or text such as `video=a,caption=b,caption=c,split=none`."""
    pairs: list[Any]
    if isinstance(param, str):
        parts = [] if param == "auto" else re.split(r",(?=\s*\w+\s*=)", param)
        pairs = [part.partition("=")[::2] for part in parts]
    else:
        listed = {role: own if isinstance(own, list) else [own] for role, own in param.items()}
        pairs = [(role, str(name)) for role, names in listed.items() for name in names]
    named: NamedColumns = {}
    for role, name in ((role.strip().lower(), name.strip()) for role, name in pairs):
        is_off = name.lower() == "none" and role not in ("video", "caption")
        if role not in _ROLES or not name or (role in named and role != "caption"):
            raise OrgtrlError(
                f"dataset.columns should be auto, or name a column for any of {', '.join(_ROLES)}, "
                f"as in video=file,caption=text; not {param!r}"
            )
        named.setdefault(role, []).extend([] if is_off else [name])
    return named
