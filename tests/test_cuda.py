"""The training and decoding paths that only a GPU takes."""

from pathlib import Path

import pytest
import torch

import orgtrl
from benchmarks import workload
from orgtrl.features.batches import Features
from orgtrl.project.create import configure
from orgtrl.system.files import read_json
from tests import tiny, tiny_distilled

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")


@pytest.mark.parametrize("family", ["smolvlm", "qwen"])
def test_an_adapter_learns_on_a_gpu_and_captions_on_either_device(tuning, monkeypatch, family):
    monkeypatch.setenv("ORGTRL_DEVICE", "cuda")
    tuning(family, train__epochs=10)
    tiny.run_stages(*tiny.up_to("predict"))
    history = read_json(Path("data/model/config.json"))["history"]["train"]
    assert history[-1]["val_loss"] < history[0]["val_loss"] - 1
    for device in ("cuda", "cpu"):
        monkeypatch.setenv("ORGTRL_DEVICE", device)
        text = orgtrl.load("data/model").caption("data/raw/videos/clip15.mp4").text
        assert "box" in text or "square" in text


@pytest.mark.parametrize("modern", [False, True])
def test_every_stage_runs_on_a_gpu_and_learns(new_project, models, monkeypatch, modern):
    monkeypatch.setenv("ORGTRL_DEVICE", "cuda")
    new_project(models, self_critical__epochs=2, predict__samples=16, predict__neighbours=2)
    if modern:
        parts = [f"model.word_prior={models / 'siglip'}", "model.concepts=true"]
        configure(Path(), None, [*parts, "model.layer_norm=true"])
        configure(Path(), None, ["predict.neighbour_votes=regression"])
    tiny.run_stages(*tiny.up_to("predict"))
    captioner = orgtrl.load("data/model")
    for colour, item in zip(tiny.COLOURS, read_json(Path("reports/predictions.json")), strict=True):
        assert colour in item["caption"]
        assert colour in captioner.caption(f"data/raw/videos/{item['image_id']}.mp4").text


def test_features_that_a_gpu_holds_are_the_same_on_either_device(tmp_path):
    workload.write_features(tmp_path, 3, workload.PAPER_SHAPES)
    features, gpu = Features(tmp_path), torch.device("cuda")
    videos = sorted(features.videos)
    expected = features.inputs(videos[:0:-1], torch.device("cpu"))
    features.hold(videos, gpu)
    for device in (gpu, torch.device("cpu")):
        found = features.inputs(videos[:0:-1], device)
        assert {values.device.type for values in found.values()} == {device.type}
        torch.testing.assert_close(found, expected, check_device=False)


def test_a_teacher_that_sees_teaches_on_a_gpu(in_folder, models, monkeypatch):
    monkeypatch.setenv("ORGTRL_DEVICE", "cuda")
    tiny_distilled.make(models, dataset__punctuation="remove", teacher__epochs=20)
    tiny.run_stages(*tiny.up_to("predict"))
    tiny_distilled.assert_advice_fits_its_place()
    for colour, item in zip(tiny.COLOURS, read_json(Path("reports/predictions.json")), strict=True):
        assert colour in item["caption"]
