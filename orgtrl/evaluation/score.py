"""`orgtrl score`: any predictions against any annotations."""

from pathlib import Path
from typing import Any

from orgtrl.datasets.annotations import Annotations
from orgtrl.datasets.formats import read_annotations
from orgtrl.evaluation.predictions import read_predictions
from orgtrl.evaluation.scorers import CaptionSet, score_sets
from orgtrl.video.listing import without_suffix


def score_file(predictions: Path, annotations_path: Path, dataset_format: str) -> dict[str, Any]:
    annotations: Annotations = {}
    for name, entry in read_annotations(dataset_format, annotations_path).items():
        if (first := annotations.setdefault(without_suffix(name), entry)) is not entry:
            first.captions += entry.captions
    ids = {
        name: video for video, entry in annotations.items() for name in (video, *entry.other_names)
    }
    captions = read_predictions(predictions, ids)
    splits = {annotations[video].split for video in captions}
    listed = sum(entry.split in splits for entry in annotations.values())
    references = {video: annotations[video].captions for video in captions}
    (scored,) = score_sets({predictions.name: CaptionSet(captions, references, listed)}).values()
    return scored.summary() if scored.exact else {"approximate": scored.summary()}
