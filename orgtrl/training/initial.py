"""The model before its first step: seeded weights, feature statistics and word tables."""

from dataclasses import replace

import numpy as np
import torch

from orgtrl.datasets.corpus import Corpus
from orgtrl.datasets.vocabulary import PAD, SPECIALS, Vocabulary
from orgtrl.features.batches import Features
from orgtrl.models.graph.model import GraphModel
from orgtrl.models.graph.network import CaptionNetwork
from orgtrl.models.graph.settings import ModelSettings
from orgtrl.system import hub
from orgtrl.system.errors import OrgtrlError
from orgtrl.system.progress import note
from orgtrl.system.spread import spread
from orgtrl.training.image_text import word_embeddings
from orgtrl.training.settings import TrainSettings
from orgtrl.training.word_vectors import read_word_vectors

_STATISTICS_VIDEOS, _STATISTICS_CAPTIONS = 1024, 100_000


def new_model(
    shape: ModelSettings,
    settings: TrainSettings,
    words: Vocabulary,
    features: Features,
    train: Corpus,
) -> GraphModel:
    torch.manual_seed(settings.seed)
    portable = replace(shape, word_prior=hub.portable_name(shape.word_prior))
    network = CaptionNetwork(portable, len(words), features.dims)
    untrained = [name for name, recipe in features.recipes.items() if recipe.get("untrained")]
    model = GraphModel(
        network=network, vocabulary=words, recipes=features.recipes, untrained=untrained
    )
    _start_from_word_frequencies(model, train)
    if shape.standardise or network.encoder.word_prior:
        videos = spread(features.videos_of(train), _STATISTICS_VIDEOS)
        inputs = features.inputs(videos, torch.device("cpu"))
        network.encoder.fit(inputs)
        if prior := network.encoder.word_prior:
            int8 = features.recipes["appearance"].get("int8", False)
            embeddings = word_embeddings(shape.word_prior, words, int8)
            if embeddings.shape != prior.words.shape:
                raise OrgtrlError(
                    f"model.word_prior: {shape.word_prior} is {embeddings.shape[1]}-D, so it did "
                    f"not make the {prior.words.shape[1]}-D appearance features"
                )
            prior.fit(embeddings, inputs["frames"].float().mean(1))
    if settings.word_vectors != "none":
        _load_word_vectors(model, settings.word_vectors)
    return model


def _start_from_word_frequencies(model: GraphModel, train: Corpus) -> None:
    """Adam moves a bias too slowly for this, and the LSTMs would saturate to stand in for it."""
    tokens = model.vocabulary.encode(spread(train.sentences(), _STATISTICS_CAPTIONS))
    counts = 1 + np.bincount(tokens[tokens != PAD], minlength=len(model.vocabulary))
    model.network.decoder.output.bias.data.copy_(torch.from_numpy(np.log(counts / counts.sum())))


def _load_word_vectors(model: GraphModel, source: str) -> None:
    table = model.network.decoder.embedding.weight.data
    words = model.vocabulary.words[len(SPECIALS) :]
    vectors = read_word_vectors(source, words, table.shape[1])
    found = torch.from_numpy(np.stack(list(vectors.values())))
    table *= found.std()  # the other words stay random, at the same scale
    table[[model.vocabulary.ids[word] for word in vectors]] = found
    model.history["word_vectors"] = {
        "source": hub.portable_name(source),
        "coverage": len(vectors) / len(words),
    }
    note(f"word vectors: {source} covers {len(vectors) / len(words):.1%} of the vocabulary")
