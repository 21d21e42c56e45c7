"""A benchmark's check must fail on a wrong result."""

from functools import cache
from unittest import mock

import numpy as np
import pytest
import torch

from benchmarks import beam, consensus, extract, plain, train, workload
from benchmarks.__main__ import check_holds_results
from benchmarks.measure import Context, against_goal, result
from orgtrl.generation.generator import Generator
from orgtrl.generation.search import beam_search
from orgtrl.models.graph.inference import GraphInference
from orgtrl.models.graph.network import CaptionNetwork
from orgtrl.models.graph.settings import ModelSettings
from orgtrl.system.errors import OrgtrlError
from orgtrl.system.files import write_json

SMALL = ModelSettings(hidden_size=32, embedding_size=16)


@pytest.fixture
def task(tmp_path):
    workload.write_features(tmp_path, 8, {"appearance": (64,), "objects": (5, 32)})
    with mock.patch.object(workload, "ModelSettings", lambda: SMALL):
        return workload.training_task(tmp_path, 8)


def check_training(task):
    return train.check(task, task.epoch(np.random.default_rng(0))[0][:4], train.plain_loss)


@pytest.mark.parametrize("wrong", ["frames", "objects", "prefixes"])
def test_training_fails_when_captions_get_another_videos_data(task, wrong):
    assert check_training(task) < 0.05
    load = task.load
    task.load = lambda step: load(step) | {wrong: load(step)[wrong].roll(1, 0)}
    with pytest.raises(OrgtrlError, match="differ by"):
        check_training(task)


def test_training_fails_on_the_right_loss_with_one_wrong_gradient(task):
    task.network.decoder.spatial.query.weight.register_hook(lambda gradient: gradient / 2)
    with pytest.raises(OrgtrlError, match=r"gradients of decoder\.spatial\.query"):
        check_training(task)


def test_beam_search_fails_on_another_videos_captions_or_a_narrower_beam():
    torch.manual_seed(0)
    network = CaptionNetwork(SMALL, 50, {"appearance": 8}).eval()
    network.decoder.output.weight.data *= 30
    frames = 5 * torch.randn(8, 3, 8)

    def ours(frames, size):
        tokens, _ = beam_search(GraphInference(network, {"frames": frames}, 5), size)
        return [row[row > 1].tolist() for row in tokens[:, 0]]

    expected = [plain.beam_search(network, {"frames": video[None]}, 5, 5) for video in frames]
    beam.check(ours(frames, 5), expected)
    for wrong in (ours(frames.roll(1, 0), 5), ours(frames, 1)):
        with pytest.raises(OrgtrlError, match="the captions differ"):
            beam.check(wrong, expected)


def test_extraction_fails_on_another_frames_features_or_other_objects():
    torch.manual_seed(0)
    # Untrained networks give every frame nearly the same features.
    frames = {"features": 100 + torch.randn(6, 64)}
    objects = {"features": torch.randn(6, 5, 64), "boxes": torch.rand(6, 5, 4)}
    objects["mask"] = torch.ones(6, 5, dtype=torch.bool)
    for right, name in [(frames, "features"), (objects, "features"), (objects, "boxes")]:
        extract.check(right, right)
        for wrong in (right[name].roll(1, 0), 2 * right[name]):
            with pytest.raises(OrgtrlError, match="differ by"):
                extract.check(right | {name: wrong}, right)


def test_consensus_fails_on_another_videos_captions(tmp_path, monkeypatch):
    monkeypatch.setitem(consensus.MODERN["model"], "hidden_size", 64)
    monkeypatch.setitem(consensus.MODERN["predict"], "samples", 24)
    monkeypatch.setattr(consensus, "_BASELINE_SAMPLES", 32)
    monkeypatch.setattr(consensus, "_synthetic", cache(consensus._synthetic))  # to train once
    context, caption = Context(torch.device("cpu"), tmp_path, None, None, 0), Generator.__call__
    assert dict(consensus.run(context))["consensus"]["val_cider"] > 0

    def mixed_up(self, inputs):
        shift = int(self.settings.samples == 24)
        return caption(self, {"frames": inputs["frames"].roll(shift, 0)})

    monkeypatch.setattr(Generator, "__call__", mixed_up)
    with pytest.raises(OrgtrlError, match="CIDErs differ"):
        list(consensus.run(context))


def test_results_overwrite_only_results(tmp_path):
    check_holds_results(path := tmp_path / "results.json")
    write_json(path, {"beam": result(2, 1, "videos/s"), "epoch": against_goal(9, 10)})
    check_holds_results(path)
    for text in ('{"clip": ["a caption"]}', '{"test": {"CIDEr": 1}}', "[]", "notes"):
        path.write_text(text)
        with pytest.raises(OrgtrlError, match="does not hold benchmark results"):
            check_holds_results(path)
    assert not {"ratio", "baseline"} & against_goal(9, 10).keys()
