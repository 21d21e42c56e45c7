"""A small project of the `distilled` preset, and a view of what its teacher advises."""

from pathlib import Path

import numpy as np
import pytest

from orgtrl.datasets.corpus import Corpus
from orgtrl.datasets.vocabulary import PAD
from orgtrl.project.create import init_project
from orgtrl.training.soft_targets import ModelWritten, SoftTargets
from tests import tiny

DATASET, SOFT = Path("data/dataset"), Path("data/soft_targets.zarr")
COLOURS = list(tiny.COLOURS)
SECRET = "A Zorb-9 moves."  # one video's, and nothing in its frames says so


def make(models, **changes):
    """Videos 0 to 11 have captions for training, 12 to 17 are held out, and the rest are bare."""
    values = {"dataset.format": "table", "dataset.min_count": 1, "frames.keyframes": 2}
    values |= dict.fromkeys(("visual_tokens.source", "teacher.model"), models / "smolvlm")
    values |= dict.fromkeys(("appearance.source", "model.word_prior"), models / "siglip")
    values |= {"teacher.keyframes": 1, "teacher.epochs": 8, "teacher.learning_rate": 0.02}
    values |= {"model.hidden_size": 32, "model.embedding_size": 16, "model.feature_noise": 0}
    values |= {"soft_targets.written_captions": 4, "train.min_epoch_steps": 16}
    values |= {"train.learning_rate": 0.02, "predict.samples": 0}
    values |= {key.replace("__", "."): value for key, value in changes.items()}
    init_project(Path(), "distilled", [f"{key}={value}" for key, value in values.items()])
    for n in range(24):
        tiny.write_video(Path(f"data/raw/videos/v{n:02}.mp4"), tiny.moving_box(COLOURS[n % 3], n))
    splits = ["train"] * 12 + ["val"] * 3 + ["test"] * 3
    table = [(f"v{n:02}", f"A {COLOURS[n % 3]} box, it moves.", s) for n, s in enumerate(splits)]
    tiny.write_table(Path("data/raw/annotations/captions.csv"), [*table, ("v00", SECRET, "train")])


def advice():
    """For each video and caption: the caption, and each place's {word: share}."""
    written, soft = ModelWritten.read(SOFT, DATASET), SoftTargets.read(SOFT)
    taught, rows = Corpus.read(DATASET, "train").with_more(written.captions), iter(soft.prefixes)
    words = np.array(written.vocabulary.words)

    def along(own):
        pairs = ((soft.words[row], soft.probabilities[row]) for row in own[own != PAD])
        return [dict(zip(words[w[q > 0]], q[q > 0], strict=True)) for w, q in pairs]

    return {v: [(text, along(next(rows))) for text in own] for v, own in taught.captions.items()}


def assert_advice_fits_its_place():
    checked = set()
    for video, captions in advice().items():
        said = ["a", COLOURS[int(video[1:]) % 3], "box", "it", "moves", "<end>"]
        for text, places in captions:
            if text == f"A {said[1]} box, it moves." and said[1] != "red":
                assert [max(place, key=place.get) for place in places] == said
                assert all(sum(place.values()) == pytest.approx(1, abs=0.01) for place in places)
                checked.add(int(video[1:]))
    assert min(checked) < 12 and max(checked) >= 18  # one with a caption, and a bare one
