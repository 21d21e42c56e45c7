"""Letting DVC see the user's files.

A DVC dep must exist, so dvc.yaml cannot name a param that is sometimes a path and sometimes a hub
name. It names `data/inputs/<param>`, which is
a link to the path, or else a placeholder. Replacing the linked file then reruns what used it.
"""

import os
import shutil
from pathlib import Path
from typing import Any

from orgtrl.files import replacing

_PLACEHOLDER = "A link replaces this file when the param names a local path.\n"
LINKED_PARAMS = {  # by the stage that uses them
    "appearance": ["appearance.source"],
    "motion": ["motion.source"],
    "objects": ["objects.source"],
    "teacher": ["teacher.model"],
    "train": ["train.word_vectors", "model.word_prior"],
}
PATH_PARAMS = {"dataset.videos", "dataset.annotations"}.union(*LINKED_PARAMS.values())


def link_inputs(project: Path, stage: str, params: dict[str, Any]) -> None:
    for name in LINKED_PARAMS.get(stage, ()):
        section, key = name.split(".")
        source = str(params[section].get(key, "none")).removeprefix("spacy:")
        with replacing(project / "data" / "inputs" / name) as scratch:
            if params[section].get("backend") == "none" or not (project / source).exists():
                scratch.write_text(_PLACEHOLDER)
            else:
                scratch.symlink_to(Path("..", "..", source))


def borrow_dataset(params: dict[str, Any]) -> None:
    """In a queued experiment's copy of the project, fill `data/raw` from the original.

    DVC then records the hash of what was really read.
    """
    original = Path(os.environ.get("DVC_ROOT", "."))
    for folder in (Path(params["dataset"][key]) for key in ("videos", "annotations")):
        is_placeholder = folder.is_dir() and os.listdir(folder) == [".gitkeep"]
        if is_placeholder and not folder.samefile(original / folder):
            hidden = shutil.ignore_patterns(".gitkeep")
            shutil.copytree(
                original / folder, folder, False, hidden, os.symlink, dirs_exist_ok=True
            )
