"""`appearance.int8`, `appearance.min_change`, and two videos at once."""

import threading

import numpy as np
import pytest
import torch
from torch import nn

from orgtrl.features.alike import without_alike
from orgtrl.features.backbones.settings import AppearanceSettings
from orgtrl.features.engine import Engine
from orgtrl.features.recipe import build_backbone, make_recipe
from orgtrl.system import eight_bits
from orgtrl.system.eight_bits import EightBitLinear
from orgtrl.system.errors import OrgtrlError
from orgtrl.system.lanes import map_in_lanes
from orgtrl.video.pool import VideoError
from orgtrl.video.sampling import Sampling, sample_of_frames
from tests.test_backbones import least_cosine

CPU = torch.device("cpu")


@pytest.fixture
def no_bfloat16(monkeypatch):
    monkeypatch.setattr(torch.cpu, "get_capabilities", dict, raising=False)
    monkeypatch.delenv("ORGTRL_PRECISION", raising=False)
    if not eight_bits.eight_bits_help(CPU):
        pytest.skip("8 bits are for x86")


@pytest.fixture
def two_threads():
    before = torch.get_num_threads()
    torch.set_num_threads(2)
    yield
    torch.set_num_threads(before)


def engine(source, **shortcuts):
    recipe = make_recipe(
        "appearance", AppearanceSettings("transformers", str(source), **shortcuts), 4
    )
    return Engine(build_backbone("appearance", recipe), CPU)


def video(*red_shares, keyframes=None):
    """Frames that are red from the left up to a share of their width, and then blue."""
    frames = np.zeros((len(red_shares), 32, 64, 3), np.uint8)
    for frame, share in zip(frames, red_shares, strict=True):
        frame[:, : int(64 * share), 0] = frame[:, int(64 * share) :, 2] = 255
    return sample_of_frames(frames, keyframes or len(frames), Sampling())


def features(engine, sample):
    return next(engine.run([sample]))["features"]


@torch.no_grad()
@pytest.mark.parametrize("width, bias", [(256, True), (80, False)])
def test_eight_bits_are_close_for_tokens_of_any_size(width, bias, no_bfloat16):
    torch.manual_seed(0)
    exact, inputs = nn.Linear(width, 48, bias), torch.randn(3, 7, width)
    inputs[0, 0], inputs[1] = 0, 1000 * inputs[1]
    given, layer = inputs.clone(), EightBitLinear(exact)
    found, expected = layer(inputs), exact(inputs)
    assert torch.equal(inputs, given)
    assert ((found - expected).norm(dim=-1) <= 0.03 * expected.norm(dim=-1) + 1e-6).all()
    torch.testing.assert_close(layer(inputs[2]), found[2])


@torch.no_grad()
def test_turning_keeps_small_channels_beside_a_large_one(no_bfloat16, monkeypatch):
    torch.manual_seed(0)
    exact, inputs = nn.Linear(256, 48), torch.randn(20, 256)
    inputs[:, 5], exact.weight[:, 5] = 200, 0
    turned = EightBitLinear(exact)
    monkeypatch.setattr(eight_bits, "_hadamard", torch.eye)
    errors = [(layer(inputs) - exact(inputs)).norm() for layer in (turned, EightBitLinear(exact))]
    assert errors[0] < 0.6 * errors[1]


@torch.no_grad()
def test_the_largest_products_do_not_overflow(no_bfloat16, monkeypatch):
    monkeypatch.setattr(eight_bits, "_hadamard", torch.eye)
    exact, inputs = nn.Linear(64, 16), torch.tensor([[1.0], [-1.0]]).expand(2, 64)
    exact.weight.fill_(1)
    torch.testing.assert_close(EightBitLinear(exact)(inputs), exact(inputs), atol=1e-3, rtol=0)


def test_int8_features_are_close_and_float32_turns_them_off(models, no_bfloat16, monkeypatch):
    sample = video(0, 0.25, 0.5, 1)
    exact, rounded = (features(engine(models / "siglip", int8=on), sample) for on in (False, True))
    assert least_cosine(exact - exact.mean(0), rounded - rounded.mean(0)) > 0.99
    assert (exact != rounded).any()
    monkeypatch.setenv("ORGTRL_PRECISION", "float32")
    assert (features(engine(models / "siglip", int8=True), sample) == exact).all()


def test_what_cannot_run_in_eight_bits_is_refused(models, no_bfloat16):
    with pytest.raises(OrgtrlError, match="is for the transformers backend"):
        make_recipe("appearance", AppearanceSettings("timm", "random", int8=True), 4)
    recipe = make_recipe(
        "appearance", AppearanceSettings("transformers", str(models / "siglip")), 4
    )
    backbone = build_backbone("appearance", recipe | {"int8": True})
    attention = next(module for module in backbone.modules() if hasattr(module, "q_proj"))
    attention.register_forward_hook(lambda module, _, outputs: (module.q_proj.weight, outputs)[1])
    with pytest.raises(OrgtrlError, match="does not run in 8 bits"):
        Engine(backbone, CPU)


@pytest.mark.parametrize(
    "min_change, shown",
    [
        (0.1, [0, 0.125, 0.25, 0.375, 1, 0]),
        (0.3, [0, 0, 0.375, 0.375, 1, 0]),  # a slow drift counts, and so does coming back
        (0.5, [0, 0, 0, 0, 1, 0]),
    ],
)
def test_a_keyframe_is_replaced_by_the_nearest_that_stays(min_change, shown):
    sample = without_alike(video(0, 0.125, 0.25, 0.375, 1, 0, keyframes=12), min_change)
    assert len(sample.frames) == len(set(shown))
    assert (sample.stills() == video(*shown, keyframes=12).stills()).all()


def test_min_change_travels_in_the_recipe(models):
    found = features(engine(models / "siglip", min_change=0.3), video(0, 0.125, 1))
    expected = features(engine(models / "siglip"), video(0, 1))
    assert (found == expected[[0, 0, 1]]).all()


def test_a_recipe_names_only_the_shortcuts_that_it_takes(models, tmp_path):
    plain = AppearanceSettings("transformers", str(models / "siglip"))
    precomputed = AppearanceSettings("precomputed", str(tmp_path), int8=True, min_change=0.3)
    for settings in (plain, precomputed):
        assert not {"int8", "min_change"} & make_recipe("appearance", settings, 4).keys()


def test_two_videos_at_once_give_the_same_features_in_order(models, two_threads, tmp_path):
    ours, broken = engine(models / "siglip"), VideoError(tmp_path, "it is broken")
    samples = [video(*np.linspace(0, n / 12, 1 + n % 5)) for n in range(12)]
    *found, last = ours.run_many([*samples, broken])
    assert last is broken and torch.get_num_threads() == 2
    for arrays, sample in zip(found, samples, strict=True):
        np.testing.assert_allclose(arrays["features"], features(ours, sample), atol=0.02)


def test_lanes_overlap_and_give_the_threads_back_after_an_error(two_threads):
    both = threading.Barrier(2, timeout=30)

    def work(item):
        both.wait()
        return torch.get_num_threads() / item

    assert list(map_in_lanes(work, [1, 2, 4, 8])) == [1, 0.5, 0.25, 0.125]
    with pytest.raises(ZeroDivisionError):
        list(map_in_lanes(work, [1, 0]))
    assert torch.get_num_threads() == 2
