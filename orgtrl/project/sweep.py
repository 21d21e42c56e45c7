"""`orgtrl sweep`: the paper's ablations, or a grid of params, as queued DVC experiments."""

import itertools
import json
import math
import os
import subprocess
import sys
from dataclasses import asdict
from pathlib import Path
from typing import Any

import yaml

from orgtrl.evaluation.runs import Run, read_run
from orgtrl.features.backbones.settings import STREAM_SETTINGS
from orgtrl.project.fingerprints import fingerprint
from orgtrl.project.params import STAGE_PARAMS, Params, load_params, parse_params, value_of
from orgtrl.system.errors import OrgtrlError
from orgtrl.system.files import digest_value
from orgtrl.system.progress import note, progress
from orgtrl.system.settings import nearest

Rows = dict[str, dict[str, Any]]  # by label, the changes to params.yaml
STUDIES = ("table4", "table5", "figure5")
_SEEDS = ("train.seed", "self_critical.seed")
_MAX_ROWS = 1000
_DVC = (sys.executable, "-m", "dvc")
_TEACHER = {"dataset", "visual_tokens", "adapter", "teacher"}
# The slow stages before training, with the sections that their outputs follow from.
_SHARED_STAGES = {
    **{stream: {"dataset", "frames", stream} for stream in STREAM_SETTINGS},
    "teacher": _TEACHER,
    "soft_targets": {*_TEACHER, "soft_targets"},
}


def study_rows(study: str, params: dict[str, Any]) -> Rows:
    """Each row's changes to params.yaml. TRL keeps the project's own lambda and temperature."""
    settings = parse_params(params)
    if study != "figure5" and settings["objects"].backend == "none":
        raise OrgtrlError(f"{study} needs objects, and objects.backend is none")
    if study != "table5" and (
        settings["teacher"].model == "none" or not settings["train"].kl_weight
    ):
        raise OrgtrlError(f"{study} needs a teacher.model, and a train.kl_weight above 0")
    graph, no_graph, no_trl = (
        {"model.graph": "complete"},
        {"model.graph": "none"},
        {"train.kl_weight": 0},
    )
    studies: dict[str, Rows] = {
        "table4": {
            "baseline": no_graph | no_trl,
            "ORG": graph | no_trl,
            "TRL": no_graph,
            "ORG+TRL": graph,
        },
        "table5": {
            "baseline": no_graph | no_trl,
            "P-ORG": {"model.graph": "partial", "model.neighbours": "all"} | no_trl,
            **{f"C-ORG k={k}": graph | no_trl | {"model.neighbours": k} for k in (1, 5, 20, "all")},
        },
        "figure5": {
            "lambda=0": no_trl,
            **{f"lambda={x}": {"train.kl_weight": x} for x in (0.1, 0.3, 0.5, 0.7)},
            **{f"Te={x}": {"soft_targets.temperature": x} for x in (0.5, 1, 1.5, 2, 3)},
        },
    }
    return studies[study]


def grid_rows(axes: list[str], params: dict[str, Any]) -> Rows:
    """Every combination of `KEY=A,B,C` arguments. Each is checked before any of them runs."""
    grid: dict[str, list[str]] = {}
    for axis in axes:
        key, equals, values = (part.strip() for part in axis.partition("="))
        if not equals or key.count(".") != 1:
            raise OrgtrlError(
                f"sweep takes one study, such as {nearest(axis, STUDIES)}, or params with their "
                f"values, such as train.kl_weight=0,0.3; not {axis!r}"
            )
        if key in _SEEDS or key in grid:
            raise OrgtrlError(f"{key} is given twice" if key in grid else f"--seeds sets {key}")
        grid[key] = list(dict.fromkeys(value.strip() for value in values.split(",")))
    if (count := math.prod(map(len, grid.values()))) > _MAX_ROWS:
        raise OrgtrlError(f"this grid has {count:,} rows, over the limit of {_MAX_ROWS:,}")
    rows = {}
    for texts in itertools.product(*grid.values()):
        typed = dict(zip(grid, texts, strict=True))
        checked = _changed(params, {key: _scalar(text) for key, text in typed.items()})
        label = " ".join(f"{key}={text}" for key, text in typed.items())
        rows[label] = {key: value_of(checked, key) for key in grid}
    return rows


def _scalar(text: str) -> Any:
    if text.startswith("~/"):
        return os.path.expanduser(text)
    try:
        return yaml.safe_load(text)
    except yaml.YAMLError:
        return text


def _changed(params: dict[str, Any], changes: dict[str, Any]) -> Params:
    for key, value in changes.items():
        section, name = key.split(".")
        params = params | {section: (params.get(section) or {}) | {name: value}}
    return parse_params(params)


def run_rows(title: str, rows: Rows, seeds: int, jobs: int) -> dict[str, list[Run]]:
    """An experiment is named by all that decides it, so only those that are new are run."""
    names: dict[str, list[str]] = {}
    experiments, params = {}, {name: asdict(own) for name, own in load_params().items()}
    for label, changes in rows.items():
        settings = _changed(params, changes | dict.fromkeys(_SEEDS, 0))
        stages = [stage for stage in STAGE_PARAMS if stage != "report"]
        tag = digest_value([fingerprint(stage, settings) for stage in stages])[:8]
        names[label] = [f"{title}-{tag}-seed{seed}" for seed in range(seeds)]
        for seed, name in enumerate(names[label]):
            experiments[name] = changes | dict.fromkeys(_SEEDS, seed)
    if new := [name for name in experiments if not _is_finished(name)]:
        # Once here, so that every experiment finds the features and the teacher in DVC's cache.
        touched = [{key.partition(".")[0] for key in changes} for changes in rows.values()]
        shared = (s for s, own in _SHARED_STAGES.items() if any(map(own.isdisjoint, touched)))
        _dvc("repro", "fingerprint", *shared)
        waiting = _queued_names()  # of a sweep that was interrupted
        for name in progress([n for n in new if n not in waiting], "queue", "experiments"):
            values = experiments[name].items()
            options = [f"--set-param=++{k}={json.dumps(v, ensure_ascii=False)}" for k, v in values]
            _dvc("exp", "run", "evaluate", "--queue", "--name", name, *options)
        _dvc("exp", "run", "--run-all", "--jobs", str(jobs))
    for label, own in names.items():
        note(f"{label}: {', '.join(own)}")
    return {label: [read_run(name) for name in own] for label, own in names.items()}


def _is_finished(name: str) -> bool:
    try:
        read_run(name)
    except OrgtrlError:
        return False
    return True


def _queued_names() -> set[str]:
    status = subprocess.run([*_DVC, "queue", "status"], capture_output=True, text=True).stdout
    return {line.split()[1] for line in status.splitlines() if line.rstrip().endswith(" Queued")}


def _dvc(*arguments: str) -> None:
    # Stages call `python`, which must be this one. Standard output is kept for the table.
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    if subprocess.call([*_DVC, *arguments], env={**os.environ, "PATH": path}, stdout=sys.stderr):
        raise OrgtrlError(f"`dvc {' '.join(arguments[:2])}` failed; its message is above")
