"""Published checkpoints, in torch's zip format and in the one before it."""

import os

import pytest
import torch

from orgtrl.features.backbones.checkpoint import read_checkpoint

either_format = pytest.mark.parametrize("zipped", [True, False])


def saved(content, folder, zipped):
    torch.save(content, folder / "weights.pth", _use_new_zipfile_serialization=zipped)
    return folder / "weights.pth"


@either_format
def test_tensors_come_back_as_they_were_saved(tmp_path, zipped):
    whole = torch.randn(4, 6, generator=torch.manual_seed(0))
    tensors = torch.nn.BatchNorm1d(3).state_dict()
    tensors |= {"whole": whole, "view": whole[1:, 2:].T, "half": whole.half()}
    tensors |= {"parameter": torch.nn.Parameter(whole.double()), "empty": torch.ones(0)}
    found = read_checkpoint(saved({"epoch": 7, "state_dict": tensors}, tmp_path, zipped))
    torch.testing.assert_close(found, {"epoch": 7, "state_dict": tensors}, rtol=0, atol=0)


@either_format
def test_a_checkpoint_that_would_run_code_is_refused(tmp_path, zipped):
    class Trap:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    with pytest.raises(ValueError, match="tensors"):
        read_checkpoint(saved({"weight": Trap()}, tmp_path, zipped))
    assert not (tmp_path / "ran").exists()


@either_format
def test_a_download_that_was_cut_short_is_refused(tmp_path, zipped):
    path = saved({"weight": torch.ones(100)}, tmp_path, zipped)
    content = path.read_bytes()
    for length in (*range(0, len(content), 17), len(content) - 1):
        path.write_bytes(content[:length])
        with pytest.raises(ValueError, match="damaged"):
            read_checkpoint(path)
