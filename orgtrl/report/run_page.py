"""The `report` stage."""

from pathlib import Path
from typing import Any

import numpy as np
import torch

from orgtrl.datasets.clips import VideoList
from orgtrl.datasets.corpus import Corpus
from orgtrl.evaluation.statistics import METRICS, interval, resampled, score
from orgtrl.features.batches import Features
from orgtrl.models.folder import read_model
from orgtrl.models.graph.model import GraphModel
from orgtrl.models.interface import CaptionModel
from orgtrl.report.charts import line_chart
from orgtrl.report.explanation import explain, keyframes_of
from orgtrl.report.page import write_page
from orgtrl.report.teaching import teaching
from orgtrl.system.files import read_json
from orgtrl.training.soft_targets import ModelWritten, SoftTargets

_PER_GALLERY = 3
_ROWS = ("baseline", "ORG", "TRL", "ORG + TRL")
# The paper's Tables 3 and 4: BLEU-4, METEOR, ROUGE-L, CIDEr.
_PAPER = {
    "msvd": (
        "53.3 35.2 72.4 91.7",
        "54.0 36.0 73.2 94.1",
        "54.0 36.0 73.7 93.3",
        "54.3 36.4 73.9 95.2",
    ),
    "msrvtt": (
        "41.9 27.5 61.0 47.9",
        "43.3 28.4 61.5 50.1",
        "43.2 28.6 61.7 50.4",
        "43.6 28.8 62.1 50.9",
    ),
    "vatex": (
        "30.2 21.3 47.9 44.6",
        "31.5 21.9 48.7 48.8",
        "31.5 22.1 48.7 49.3",
        "32.1 22.2 48.9 49.7",
    ),
}
_NAMES = {
    "msvd": "MSVD",
    "msrvtt": "MSR-VTT",
    "vatex": "VATEX",
    "demo": "the demo",
    "table": "your videos",
}
_CURVES = {
    "loss": "loss",
    "val_cider": "validation CIDEr",
    "val_loss": "validation loss",
    "val_perplexity": "validation perplexity",
}


def write_report(dataset_format: str, videos: Path, data: Path, reports: Path) -> None:
    model = read_model(data / "model", torch.device("cpu"))
    statistics, coverage = (
        read_json(reports / f"{name}.json") for name in ("statistics", "coverage")
    )
    soft = SoftTargets.read(data / "soft_targets.zarr")
    written = ModelWritten.read(data / "soft_targets.zarr", data / "dataset").captions
    histories = {"teacher": soft.teacher["history"]} if soft else {}
    histories |= {k: model.history[k] for k in ("train", "self_critical") if k in model.history}
    content = {
        "model": model,
        "untrained": model.untrained,
        "warnings": [*model.warnings, *_under_fixed_sentence(statistics["test"])],
        "exact": statistics["test"]["exact"],
        "metrics": METRICS,
        "scores": {split: _scores(statistics[split]) for split in ("test", "val")},
        "paper": dict(zip(_ROWS, map(str.split, _PAPER.get(dataset_format, ())), strict=False)),
        "coverage": coverage,
        "curves": [chart for stage, rows in histories.items() for chart in _curves(stage, rows)],
        "galleries": _galleries(model, statistics["test"], data, videos),
        "teacher": teaching(soft, model.vocabulary, Corpus.read(data / "dataset", "train"), written)
        if soft and isinstance(model, GraphModel)
        else None,
    }
    write_page(reports / "index.html", f"Captions for {_NAMES[dataset_format]}", content)


def _under_fixed_sentence(test: dict[str, Any]) -> list[str]:
    fixed, ours = test.get("fixed_sentence"), score("cider", np.array(test["counts"]["cider"]))
    if not fixed or fixed["cider"] is None or ours >= fixed["cider"]:
        return []
    return [
        f"this model scores under one fixed sentence: “{fixed['text']}” for every test video "
        f"gets CIDEr {fixed['cider']:.1f}"
    ]


def _scores(result: dict[str, Any]) -> dict[str, tuple[float, float, float]]:
    counts = {metric: np.array(values) for metric, values in result["counts"].items()}
    if len(result["videos"]) == 1:
        del counts["cider"]  # undefined
    return {m: (score(m, values), *interval(resampled(m, values))) for m, values in counts.items()}


def _curves(stage: str, history: list[dict[str, float]]) -> list[dict[str, Any]]:
    charts = []
    for key, label in _CURVES.items():
        rows = [row for row in history if key in row]
        if rows and (key != "loss" or stage == "train"):
            epochs, values = ([row[name] for row in rows] for name in ("epoch", key))
            charts.append(line_chart(f"{stage}: {label}", "epoch", epochs, {label: values}))
    return charts


def _galleries(
    model: CaptionModel, test: dict[str, Any], data: Path, folder: Path
) -> dict[str, list[Any]]:
    cider = np.array(test["counts"]["cider"])[:, 0]
    order = np.argsort(-cider, kind="stable").tolist()
    size = max(1, min(_PER_GALLERY, len(order) // 3))
    middle = (len(order) - size) // 2
    groups = {
        "Best": order[:size],
        "Typical": order[middle : middle + size],
        "Worst": order[-size:],
    }
    chosen = {row: name for name, rows in groups.items() for row in rows}

    listing, features = (
        VideoList.read(data / "frames.json", folder),
        Features(data / "features", model.recipes),
    )
    references = Corpus.read(data / "dataset", "test").captions
    videos = [test["videos"][row] for row in chosen]
    with_files = [video for video in videos if listing.videos[video]["file"]]
    clips = [listing.videos[video] for video in with_files]
    spans = [None if c.get("start") is None else (c["start"], c["end"]) for c in clips]
    found = keyframes_of(model, [*map(listing.path, with_files)], spans)
    samples = dict(zip(with_files, found, strict=True))
    galleries: dict[str, list[Any]] = {}
    for (row, name), video in zip(chosen.items(), videos, strict=True):
        streams = {s: {k: v[0] for k, v in a.items()} for s, a in features.arrays([video]).items()}
        card = explain(model, streams, test["captions"][row], samples.get(video))
        about = {"title": video, "cider": 100 * cider[row], "references": references[video]}
        galleries.setdefault(f"{name} test videos", []).append(card | about)
    return galleries
