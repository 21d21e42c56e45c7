import itertools

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from orgtrl.datasets.prefixes import number_prefixes
from orgtrl.datasets.vocabulary import END, PAD, UNKNOWN
from orgtrl.generation.search import beam_search, sample
from orgtrl.models.graph.inference import GraphInference
from orgtrl.models.graph.layers import LSTMCell
from orgtrl.models.graph.layout import Layout
from orgtrl.models.graph.network import CaptionNetwork
from orgtrl.models.graph.settings import ModelSettings
from orgtrl.models.graph.word_prior import WordPrior
from orgtrl.training.batches import shuffled_batches
from orgtrl.training.losses import caption_loss
from tests import reference

WORDS = 6  # three specials and three words


def make(seed=0, graph="complete", neighbours=3, videos=3, **more):
    torch.manual_seed(seed)
    settings = ModelSettings(graph, neighbours, hidden_size=12, embedding_size=5, dropout=0, **more)
    dims = {"appearance": 7} | ({} if graph == "none" else {"objects": 6})
    network = CaptionNetwork(settings, WORDS, dims).double()
    for weight in network.parameters():
        weight.data.normal_(std=0.6)  # no attention is nearly uniform, and psi differs from phi
    mask = torch.ones(videos, 4, 3, dtype=torch.bool)
    mask[0, 0, 2] = mask[0, 2] = mask[-1, 1, 1:] = False
    frames, objects = torch.randn(videos, 4, 7).double(), torch.randn(videos, 4, 3, 6).double()
    return network, {"frames": frames, "objects": objects * mask[..., None], "mask": mask}


def one(inputs, video):
    return {name: value[video] for name, value in inputs.items()}


@torch.no_grad()
def all_captions(network, video, max_words):
    """Every caption's log-probability."""
    captions = [
        (*words, END)
        for length in range(1, max_words + 1)
        for words in itertools.product(range(UNKNOWN + 1, WORDS), repeat=length)
    ]
    return {
        c: sum(r[w].item() for r, w in zip(reference.log_probs(network, video, c), c, strict=True))
        for c in captions
    }


@pytest.mark.parametrize("layout", [Layout.shared, Layout.padded])
@pytest.mark.parametrize(
    ("graph", "neighbours"),
    [("complete", 3), ("complete", 1), ("complete", "all"), ("partial", 2), ("none", 5)],
)
def test_outputs_and_gradients_match_the_equations(graph, neighbours, layout, monkeypatch):
    monkeypatch.setattr(Layout, "of", layout)
    network, inputs = make(graph=graph, neighbours=neighbours)
    tokens = torch.randint(2, 4, (3, 4, 6))  # few words, so that captions share prefixes
    lengths = torch.tensor([[6, 2, 3, 0], [1, 1, 4, 4], [5, 0, 0, 0]])
    tokens[torch.arange(6) >= lengths[..., None]] = PAD
    soft = torch.randint(WORDS, (3, 4, 6, 2)), torch.rand(3, 4, 6, 2).double() / 2
    log_probs = network(inputs, tokens, torch.arange(WORDS).expand(3, 4, 6, -1))
    batch = inputs | {"tokens": tokens, "weights": torch.ones(3, 4)}
    ours = caption_loss(network, batch, soft, 0.3)

    theirs = 0
    for video, caption in lengths.nonzero().tolist():
        words = tokens[video, caption, : lengths[video, caption]].tolist()
        rows = reference.log_probs(network, one(inputs, video), words)
        torch.testing.assert_close(log_probs[video, caption, : len(words)], torch.stack(rows))
        theirs += reference.loss(rows, words, soft[0][video, caption], soft[1][video, caption], 0.3)
    torch.testing.assert_close(ours, theirs)
    weights = list(network.parameters())
    torch.testing.assert_close(
        torch.autograd.grad(ours, weights), torch.autograd.grad(theirs, weights)
    )


@pytest.mark.parametrize("seed", range(3))
def test_a_wide_beam_is_exhaustive_search(seed):
    network, inputs = make(seed, videos=2)
    tokens, scores = beam_search(GraphInference(network, inputs, 3), beam_size=40, n_best=5)
    for video in range(2):
        best = sorted(
            all_captions(network, one(inputs, video), 3).items(), key=lambda item: -item[1]
        )[:5]
        assert [tuple(row[row != PAD].tolist()) for row in tokens[video]] == [c for c, _ in best]
        assert scores[video].tolist() == pytest.approx([score for _, score in best])


@given(st.integers(0, 1000), st.integers(1, 7), st.integers(1, 6))
def test_beams_are_well_formed_and_independent_of_the_batch(seed, beam_size, max_words):
    network, inputs = make(seed)
    network.decoder.output.bias.data[UNKNOWN] += 5
    tokens, scores = beam_search(GraphInference(network, inputs, max_words), beam_size)
    for video in range(3):
        alone, _ = beam_search(
            GraphInference(network, one(inputs, slice(video, video + 1)), max_words), beam_size
        )
        assert torch.equal(alone[0], tokens[video])
        *words, last = tokens[video][tokens[video] != PAD].tolist()
        assert last == END and 1 <= len(words) <= max_words and min(words) > UNKNOWN
    loss = caption_loss(network, inputs | {"tokens": tokens, "weights": torch.ones(3, 1)})
    assert loss.item() == pytest.approx(-scores.sum().item())


@pytest.mark.parametrize("graph", ["complete", "partial"])
def test_with_repeats_masked_a_stretched_clip_has_the_graph_of_the_clip(graph):
    network, inputs = make(graph=graph, mask_repeated_frames=True)
    keyframes = [0, 0, 0, 1, 2, 2, 3, 3]
    stretched = {name: values[:, keyframes] for name, values in inputs.items()}
    expected = network.encoder(inputs).objects.tracks[:, keyframes]
    torch.testing.assert_close(network.encoder(stretched).objects.tracks, expected)
    unmasked = make(graph=graph)[0].encoder(stretched).objects.tracks
    assert torch.allclose(unmasked, expected) == (graph == "partial")

    tokens = torch.tensor([3, 4, END]).expand(3, 1, 3)
    found = network(stretched, tokens, torch.arange(WORDS).expand(3, 1, 3, -1))
    for video in range(3):
        rows = reference.log_probs(network, one(stretched, video), [3, 4, END])
        torch.testing.assert_close(found[video, 0], torch.stack(rows))


@pytest.mark.parametrize("onednn", sorted({False, torch.backends.mkldnn.is_available()}))
def test_our_layers_give_what_torchs_own_give(onednn, monkeypatch):
    monkeypatch.setattr("orgtrl.models.graph.layers._PREFERS_ONEDNN", onednn)
    cell, (inputs, *state) = LSTMCell(8, 8), torch.randn(3, 5, 8)
    with torch.no_grad():  # as in search, where the products go another way
        found = cell(inputs, state)
    torch.testing.assert_close(found, torch.nn.LSTMCell.forward(cell, inputs, state))


def test_samples_follow_the_model():
    network, inputs = make(videos=2)
    tokens = sample(GraphInference(network, inputs, 3), torch.rand(2, 4000, 4).double())
    assert ((tokens == END).sum(-1) == 1).all() and not (tokens == UNKNOWN).any()
    for video in range(2):
        first = tokens[video, :, 0].mode().values.item()
        second = tokens[video, tokens[video, :, 0] == first, 1]
        expected = reference.log_probs(network, one(inputs, video), [first, END])[1].exp()
        expected[[0, UNKNOWN]] = 0
        found = torch.bincount(second, minlength=WORDS) / len(second)
        assert (found - expected / expected.sum()).abs().max() < 0.04


def test_the_word_prior_favours_the_word_that_points_like_the_video():
    torch.manual_seed(0)
    embeddings = torch.cat([torch.zeros(3, 8), torch.eye(8)[:3]])
    prior = WordPrior(WORDS, 8)
    prior.fit(embeddings, torch.randn(200, 10))
    scores = prior(torch.eye(10)[:3])
    assert scores.argmax(1).tolist() == [3, 4, 5] and not scores[:, :3].any()


@given(st.lists(st.lists(st.integers(1, 3), min_size=1, max_size=5), min_size=1, max_size=12))
def test_equal_prefixes_and_only_those_share_a_number(captions):
    tokens = np.array([words + [PAD] * (5 - len(words)) for words in captions])
    numbers = number_prefixes(tokens)
    found = {
        (tuple(words[:t]), numbers[n, t])
        for n, words in enumerate(captions)
        for t in range(len(words))
    }
    assert [number for _, number in sorted(found)] == list(range(len(dict(found))))


@given(st.lists(st.integers(1, 9), min_size=1, max_size=20), st.integers(1, 16), st.integers(1, 6))
def test_an_epoch_has_each_caption_once_in_full_batches(counts, batch_size, per_video):
    owners = np.arange(len(counts)).repeat(counts)
    batches = shuffled_batches(owners, batch_size, per_video, np.random.default_rng(0))
    assert sorted(np.concatenate([batch[batch != PAD] for batch in batches])) == list(
        range(len(owners))
    )
    assert all((batch != PAD).sum() == batch_size for batch in batches[:-1])
    assert all(len(set(owners[row[row != PAD]])) == 1 for batch in batches for row in batch)
