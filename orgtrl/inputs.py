"""Letting DVC watch a param that is sometimes a local path, and sometimes a hub name.

A DVC dep must exist, so dvc.yaml cannot name such a param. It names `data/inputs/<name>`, which is
a link to the path, or else an empty file. Replacing the linked file then reruns what used it.
"""

import os
from pathlib import Path
from typing import Any

from orgtrl.files import replacing

LINKED_PARAMS = {
    "appearance": ("appearance", "source"),
    "motion": ("motion", "source"),
    "objects": ("objects", "source"),
    "teacher": ("teacher", "model"),
    "train": ("train", "word_vectors"),
}


def link_input(project: Path, stage: str, params: dict[str, Any]) -> None:
    section, key = LINKED_PARAMS[stage]
    source = str(params[section].get(key, "none")).removeprefix("spacy:")
    unused = params[section].get("backend") == "none"
    with replacing(project / "data" / "inputs" / stage) as scratch:
        if unused or not (project / source).exists():
            scratch.touch()
        else:
            scratch.symlink_to(source if os.path.isabs(source) else os.path.join("..", "..", source))
