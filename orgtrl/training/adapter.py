"""The `train` stage for a vision-language model: a LoRA adapter learns the user's captions."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from orgtrl.datasets.corpus import Corpus
from orgtrl.datasets.vocabulary import PAD
from orgtrl.features.batches import Features
from orgtrl.models.vision_language import adapter
from orgtrl.models.vision_language.model import STREAM, VisionLanguageModel
from orgtrl.models.vision_language.settings import AdapterSettings
from orgtrl.system import distributed
from orgtrl.system.devices import BatchSize, autocast, default_device, fast_dtype, to_device
from orgtrl.system.errors import OrgtrlError
from orgtrl.system.progress import note
from orgtrl.system.spread import spread
from orgtrl.training.batches import caption_batches
from orgtrl.training.contexts import Contexts
from orgtrl.training.continuing import earlier_model
from orgtrl.training.gradients import Batch
from orgtrl.training.loop import Task
from orgtrl.training.settings import ADAPTER_VALIDATION_VIDEOS, TrainSettings

_VALIDATION_CAPTIONS, _VALIDATION_BATCH = 4, 8
_USUAL_LENGTH, _LENGTH_ROOM = 98, 1.25  # a caption may outgrow that percentile by this factor

Example = tuple[str, list[list[int]]]  # a video, and the tokens of some of its captions


class AdapterTask(Task):
    """The point with the lowest validation loss is kept: on a few videos, CIDEr is mostly noise."""

    metric, lower_is_better, may_keep_start = "val_loss", True, True

    def __init__(
        self,
        model: VisionLanguageModel,
        settings: TrainSettings,
        contexts: Contexts,
        corpora: tuple[Corpus, Corpus],
    ) -> None:
        (train, val), features = corpora, contexts.features
        self.model, self.network = model, model.network
        self.settings, self.contexts, self.device = settings, contexts, model.device
        self.videos = features.videos_of(train)
        self.answers = [model.network.answer(c) for v in self.videos for c in train.captions[v]]
        counts = [len(train.captions[video]) for video in self.videos]
        self.owners = np.arange(len(counts)).repeat(counts)
        held_out = features.videos_of(val)
        self.validation = [
            (video, [model.network.answer(c) for c in val.captions[video][:_VALIDATION_CAPTIONS]])
            for video in spread(held_out, ADAPTER_VALIDATION_VIDEOS)
        ]
        self.names = self.videos + held_out
        self.rows = {video: row for row, video in enumerate(self.names)}
        self.validation_batch = BatchSize(_VALIDATION_BATCH, "video")

    def epoch(self, rng: np.random.Generator) -> list[list[Example]]:
        return [
            [
                (self.videos[self.owners[row[0]]], [self.answers[n] for n in row[row != PAD]])
                for row in batch
            ]
            for batch in caption_batches(self.owners, self.settings, rng)
        ]

    def load(self, step: list[Example]) -> Batch:
        own, weight = distributed.share(step)
        return self._batch(own, weight / _token_count(step))

    def _batch(self, examples: list[Example], weight: float) -> Batch:
        answers = [answers for _, answers in examples]
        longest = max(len(answer) for own in answers for answer in own)
        tokens = np.full((len(answers), max(map(len, answers)), longest), PAD)
        for video, own in zip(tokens, answers, strict=True):
            for row, answer in zip(video, own, strict=False):
                row[: len(answer)] = answer
        batch = {"answers": torch.from_numpy(tokens), "weight": torch.tensor(weight)}
        videos = {"videos": torch.tensor([self.rows[video] for video, _ in examples])}
        return videos | {name: to_device(value, self.device) for name, value in batch.items()}

    def complete(self, batch: Batch) -> Batch:
        return batch | {"context": self.contexts([self.names[row] for row in batch["videos"]])}

    def loss(self, batch: Batch) -> Tensor:
        log_probs = self.network(self.model.prompt_tokens, batch["context"], batch["answers"])
        return -batch["weight"] * log_probs.sum()

    def validate(self) -> dict[str, float]:
        weight = 1 / _token_count(self.validation)

        def loss(examples: list[Example]) -> float:
            batch = self.complete(self._batch(examples, weight))
            with autocast(self.device, fast_dtype(self.device, training=True)):
                return self.loss(batch).item()

        return {self.metric: sum(self.validation_batch.map(loss, self.validation))}

    def finished(self) -> VisionLanguageModel:
        """The model that writes as the captions do, unless no step did better than the start."""
        if not adapter.is_trained(self.model.network):
            note("no epoch did better than the untuned model, so that one is kept")
            return self.model
        usual = np.percentile([len(answer) for answer in self.answers], _USUAL_LENGTH)
        return replace(self.model, one_sentence=False, max_tokens=int(_LENGTH_ROOM * usual) + 2)


def _token_count(examples: list[Example]) -> int:
    return sum(len(answer) for _, answers in examples for answer in answers)


def adapter_task(
    shape: AdapterSettings, settings: TrainSettings, dataset: Path, features_folder: Path
) -> AdapterTask:
    features = Features(features_folder, [STREAM])
    if earlier := earlier_model(settings, VisionLanguageModel, features, default_device()):
        if (rank := adapter.rank_of(earlier.network)) != shape.rank:
            raise OrgtrlError(f"train.init_from: its adapter has rank {rank}; set adapter.rank so")
        model = VisionLanguageModel(
            network=earlier.network, recipes=features.recipes, prompt=shape.prompt
        )
    else:
        model = with_new_adapter(features, shape, settings.seed)
    corpora = Corpus.read(dataset, "train"), Corpus.read(dataset, "val")
    return AdapterTask(model, settings, Contexts(model, features), corpora)


def with_new_adapter(features: Features, shape: AdapterSettings, seed: int) -> VisionLanguageModel:
    model = VisionLanguageModel.of_recipe(features.recipes[STREAM], default_device())
    torch.manual_seed(seed)
    adapter.add(model.network, shape.rank)
    return replace(model, prompt=shape.prompt)
