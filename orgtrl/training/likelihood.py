"""Training the paper's network: teacher-enforced and teacher-recommended learning."""

from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from orgtrl.datasets.corpus import Corpus
from orgtrl.datasets.vocabulary import PAD
from orgtrl.features.batches import Features
from orgtrl.features.store import STREAMS
from orgtrl.models.graph.model import GraphModel
from orgtrl.models.graph.settings import ModelSettings
from orgtrl.system import distributed
from orgtrl.system.devices import to_device
from orgtrl.system.progress import note
from orgtrl.training.batches import caption_batches, rounded_length
from orgtrl.training.continuing import earlier_model, take_weights
from orgtrl.training.gradients import Batch
from orgtrl.training.initial import new_model
from orgtrl.training.losses import caption_loss
from orgtrl.training.settings import TrainSettings
from orgtrl.training.soft_targets import ModelWritten, SoftTargets
from orgtrl.training.task import CaptionTask

_GPU_MULTIPLE = 4  # of videos and of words in a batch, so that a few CUDA graphs serve all batches


class LikelihoodTask(CaptionTask):
    def __init__(
        self,
        model: GraphModel,
        settings: TrainSettings,
        features: Features,
        corpora: tuple[Corpus, Corpus],
        soft_targets: SoftTargets | None,
    ) -> None:
        super().__init__(model, features, corpora)
        self.settings, train = settings, corpora[0]
        self.may_keep_start = settings.init_from != "none"
        self.videos = list(train.captions)
        counts = [len(captions) for captions in train.captions.values()]
        self.owners = np.arange(len(counts)).repeat(counts)
        self.tokens = model.vocabulary.encode(train.sentences())
        has_features = np.array([video in features.videos for video in self.videos])
        self.usable = np.flatnonzero(has_features[self.owners])
        self.soft_targets = soft_targets
        if soft_targets:
            self.soft_words = torch.from_numpy(soft_targets.words).to(self.device)
            self.soft_shares = torch.from_numpy(soft_targets.probabilities).to(self.device)

    def epoch(self, rng: np.random.Generator) -> list[np.ndarray]:
        batches = caption_batches(self.owners[self.usable], self.settings, rng)
        return [np.where(batch == PAD, PAD, self.usable[batch]) for batch in batches]

    def load(self, step: np.ndarray) -> Batch:
        words = (self.tokens[step[step != PAD]] != PAD).sum()  # one normaliser for all of Eq. 16
        captions, weight = distributed.share(step)
        multiple = _GPU_MULTIPLE if self.device.type == "cuda" else 1
        videos = [self.videos[owner] for owner in self.owners[captions[:, 0]]]
        spare = -len(videos) % multiple
        captions = np.pad(captions, [(0, spare), (0, 0)], constant_values=PAD)
        tokens = np.where(captions[..., None] == PAD, PAD, self.tokens[captions])
        length = rounded_length(tokens, multiple)
        batch = {
            "tokens": torch.from_numpy(tokens[..., :length]).long(),
            "weights": torch.full(captions.shape, weight / words),
        }
        if self.soft_targets:
            prefixes = self.soft_targets.prefixes[captions, :length]
            batch["prefixes"] = torch.from_numpy(prefixes).long()
        batch = {name: to_device(value, self.device) for name, value in batch.items()}
        return batch | self.features.inputs(videos + videos[:1] * spare, self.device)

    def loss(self, batch: Batch) -> Tensor:
        soft, kl_weight = None, 0.0
        if self.soft_targets:
            soft = self.soft_words[batch["prefixes"]], self.soft_shares[batch["prefixes"]]
            kl_weight = self.settings.kl_weight
        return caption_loss(self.network, batch, soft, kl_weight)


def read_task(
    shape: ModelSettings,
    settings: TrainSettings,
    dataset: Path,
    features_folder: Path,
    soft_targets_path: Path,
) -> LikelihoodTask:
    streams = [name for name in STREAMS if name != "objects" or shape.graph != "none"]
    features = Features(features_folder, streams)
    written = ModelWritten.read(soft_targets_path, dataset)
    corpora = Corpus.read(dataset, "train").with_more(written.captions), Corpus.read(dataset, "val")
    model = new_model(shape, settings, written.vocabulary, features, corpora[0])
    if earlier := earlier_model(settings, GraphModel, features, model.device):
        take_weights(model, earlier)
    soft_targets = SoftTargets.read(soft_targets_path) if settings.kl_weight else None
    if soft_targets and soft_targets.teacher["untrained"]:
        model.untrained.append("teacher")
    if settings.kl_weight and not soft_targets:
        note("train: teacher.model is none, so train.kl_weight has no effect")
    if shape.graph != "none" and "objects" not in features.stores:
        note("train: objects.backend is none, so model.graph has no effect")
    return LikelihoodTask(model, settings, features, corpora, soft_targets)
