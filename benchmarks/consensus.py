"""The `modern` preset's consensus decoding, against 1,024 samples for every video.

With `--project`, on that project's model and validation videos. Otherwise a model of the preset's
size first learns synthetic captions, whose words depend on a video's topic.
"""

from dataclasses import asdict, replace
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks import workload
from benchmarks.measure import Context, Results, require_agreement, result, seconds
from orgtrl.datasets.corpus import Corpus
from orgtrl.datasets.vocabulary import Vocabulary
from orgtrl.evaluation.cider import References, WordIds
from orgtrl.features.batches import Features
from orgtrl.features.store import write_store
from orgtrl.generation.generator import Generator
from orgtrl.generation.predict import training_videos
from orgtrl.generation.settings import PredictSettings
from orgtrl.models.folder import read_model
from orgtrl.models.graph.settings import ModelSettings
from orgtrl.models.interface import CaptionModel
from orgtrl.project.params_file import preset_values
from orgtrl.system.settings import parse
from orgtrl.training.fit import plan_of
from orgtrl.training.initial import new_model
from orgtrl.training.likelihood import LikelihoodTask
from orgtrl.training.loop import Trainer
from orgtrl.training.settings import TrainSettings

MODERN = preset_values("modern")
_BASELINE_SAMPLES = 512  # candidates, and as many voters
_TRAINING_VIDEOS, _VALIDATION_VIDEOS, _TOPICS, _WORDS, _SHARED_WORDS = 400, 24, 12, 3000, 2
_TURNS = 8  # so that a busy spell slows both sides


def run(context: Context) -> Results:
    if context.project:
        model = read_model(context.project / "data/model", context.device)
        features = Features(context.project / "data/features", model.recipes)
        val = Corpus.read(context.project / "data/dataset", "val")
    else:
        model, features, val = _synthetic(context.scratch)
    decoding = parse(PredictSettings, MODERN["predict"], "predict").for_dataset("msrvtt")
    sides = decoding, replace(decoding, samples=_BASELINE_SAMPLES)
    generators = [Generator(replace(model, decoding=asdict(side))) for side in sides]
    videos = features.videos_of(val)
    times = np.zeros(2)
    texts: list[list[str]] = [[], []]

    def caption(side: int, batch: list[str]) -> None:
        found = generators[side](features.inputs(batch, context.device))
        texts[side] += [best.text for (best,) in found]

    generators[0](features.inputs(videos[:1], context.device))  # a warm-up
    for turn in np.array_split(videos, min(_TURNS, len(videos))):
        times += [seconds(partial(caption, side, list(turn))) for side in (0, 1)]
    ids = WordIds()
    references = References([val.captions[video] for video in videos], ids)
    ours, theirs = (100 * references.score(ids(t), np.arange(len(videos))).mean() for t in texts)
    check(ours, theirs)
    more = {"val_cider": ours, "baseline_val_cider": theirs}
    yield "consensus", result(len(videos) / times[0], len(videos) / times[1], "videos/s", **more)


def check(our_cider: float, their_cider: float) -> None:
    require_agreement("the validation CIDErs", 1 - our_cider / their_cider, 0.1)


def _synthetic(folder: Path) -> tuple[CaptionModel, Features, Corpus]:
    count = _TRAINING_VIDEOS + _VALIDATION_VIDEOS
    rng, ids = np.random.default_rng(0), [f"video{n}" for n in range(count)]
    topics = rng.standard_normal((_TOPICS, 1, 768))[np.arange(count) % _TOPICS]
    frames = (topics + rng.standard_normal((count, 8, 768))).astype(np.float16)
    attributes = {"recipe": {"backend": "precomputed"}, "video_ids": ids, "broken": {}}
    write_store(folder / "appearance.zarr", attributes, count, lambda n: {"features": frames[n]})
    captions = [
        (ids[n], [_about(n % _TOPICS, caption) for caption in own])
        for n, own in enumerate(workload.captions(count))
    ]
    train = Corpus("train", dict(captions[:_TRAINING_VIDEOS]), [])
    val = Corpus("val", dict(captions[_TRAINING_VIDEOS:]), [])

    features, words = Features(folder), Vocabulary.build(train.sentences(), 1, 24, False)
    shape = parse(ModelSettings, {**MODERN["model"], "word_prior": "none"}, "model")
    settings = TrainSettings(kl_weight=0, epochs=1, learning_rate=3e-3)
    model = new_model(shape, settings, words, features, train)
    task = LikelihoodTask(model, settings, features, (train, val), None)
    trainer = Trainer(task, plan_of(settings))
    list(trainer.train(trainer.epoch(0)))
    model.network.eval()
    return replace(model, training_videos=training_videos(features, train)), features, val


def _about(topic: int, caption: str) -> str:
    """All but the commonest words become the topic's own."""
    ranks = (int(word[1:]) for word in caption.split())
    shift = topic * _WORDS // _TOPICS
    return " ".join(f"w{n if n < _SHARED_WORDS else (n + shift) % _WORDS}" for n in ranks)
