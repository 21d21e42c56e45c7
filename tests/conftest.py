import atexit
import os
import shutil
import tempfile
from pathlib import Path

import pytest
from hypothesis import settings

from orgtrl.project.create import init_project
from tests import tiny

# Tests are the same everywhere: no network, no GPU, and nothing from the user's own projects.
os.environ.update(HF_HUB_OFFLINE="1", ORGTRL_DEVICE="cpu")
for name in ("ORGTRL_CACHE", "ORGTRL_LAUNCHER", "ORGTRL_PRECISION", "DVC_ROOT"):
    os.environ.pop(name, None)
os.environ["XDG_CACHE_HOME"] = tempfile.mkdtemp(prefix="orgtrl-tests-")
atexit.register(shutil.rmtree, os.environ["XDG_CACHE_HOME"], ignore_errors=True)
settings.register_profile("quick", derandomize=True, max_examples=40, deadline=None, database=None)
settings.load_profile("quick")


@pytest.hookimpl(tryfirst=True)  # before xdist reads the groups
def pytest_collection_modifyitems(items):
    """Tests that share a slow fixture run in one worker, which then makes it once."""
    for item in items:
        group = "finished" if "finished" in item.fixturenames else item.path.stem
        item.add_marker(pytest.mark.xdist_group(group))


@pytest.fixture(scope="session")
def models(tmp_path_factory):
    folder = tmp_path_factory.mktemp("models")
    tiny.write_models(folder)
    return folder


@pytest.fixture(scope="session")
def dataset(tmp_path_factory):
    folder = tmp_path_factory.mktemp("dataset")
    tiny.write_dataset(folder)
    return folder


@pytest.fixture(scope="session")
def finished(tmp_path_factory, models, dataset):
    """A project in which `dvc repro` has run from video to report. Tests must not change it."""
    folder = tmp_path_factory.mktemp("finished")
    init_project(folder, "demo", tiny.settings(models))
    shutil.copytree(dataset, folder / "data" / "raw", dirs_exist_ok=True)
    tiny.run(folder, "dvc", "repro")
    return folder


@pytest.fixture
def in_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def new_project(tmp_path, monkeypatch, dataset):
    """Makes a project with the tiny dataset, and enters it."""

    def make(models=None, name="project", **changes):
        folder = tmp_path / name
        tiny.write_features(folder / "features")
        monkeypatch.chdir(folder)
        init_project(folder, "demo", tiny.settings(models, **changes))
        shutil.copytree(dataset, folder / "data" / "raw", dirs_exist_ok=True)
        return folder

    return make


@pytest.fixture
def tuning(tmp_path, monkeypatch, models, dataset):
    """Makes a project of the `pretrained` preset here, on a tiny model."""

    def make(family="smolvlm", **changes):
        monkeypatch.chdir(tmp_path)
        values = {"dataset.format": "table", "visual_tokens.source": models / family}
        values |= {"train.learning_rate": 0.02, "train.min_epoch_steps": 3, "predict.samples": 8}
        values |= {key.replace("__", "."): value for key, value in changes.items()}
        init_project(Path(), "pretrained", [f"{key}={value}" for key, value in values.items()])
        shutil.copytree(dataset, "data/raw", dirs_exist_ok=True)

    return make


@pytest.fixture
def no_java(tmp_path, monkeypatch):
    """Like the `java` of a Mac without Java."""
    stub = tmp_path / "bin" / "java"
    stub.parent.mkdir()
    stub.write_text("#!/bin/sh\nexit 1\n")
    stub.chmod(0o755)
    monkeypatch.setenv("PATH", f"{stub.parent}{os.pathsep}{os.environ['PATH']}")
