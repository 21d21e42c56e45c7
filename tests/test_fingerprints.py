"""Exactly the stages that a change affects rerun, and nothing that is out of date is reused."""

import json
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest

import orgtrl
from orgtrl.project import fingerprints
from orgtrl.project.create import configure
from orgtrl.project.params import load_params
from orgtrl.system import code
from orgtrl.system.cache import cache_root
from orgtrl.system.errors import OrgtrlError
from orgtrl.system.files import digest_path, files_under, read_json
from orgtrl.video import pool
from tests import tiny

TRAINING = {"train", "self_critical", "predict", "report"}


def current():
    fingerprints.write_fingerprints(load_params())
    return {file.stem: file.read_text() for file in fingerprints.FOLDER.iterdir()}


def changed(before):
    return {stage for stage, text in current().items() if text != before[stage]}


@pytest.fixture
def checkout(tmp_path, monkeypatch):
    """A copy of the package, which fingerprints take for the installed one."""
    package = shutil.copytree(tiny.ROOT / "orgtrl", tmp_path / "checkout" / "orgtrl")
    monkeypatch.setattr(orgtrl.__spec__, "submodule_search_locations", [str(package)])
    return package


def append(path, text):
    path.write_text(path.read_text() + text if path.exists() else text)


def test_code_counts_by_what_it_computes(new_project, models, checkout):
    new_project(models)
    before = current()
    devices = checkout / "system/devices.py"
    devices.write_text(devices.read_text().replace('"""', '"""Reworded. ', 1) + "\n# a comment\n")
    append(checkout / "features/backbones/appearance/timm.py", "UNUSED_BACKEND = 1\n")
    append(checkout / "models/vision_language/model.py", "OTHER_KIND = 1\n")
    assert changed(before) == set()

    append(checkout / "models/graph/mine.py", "SCALE = 1\n")
    append(checkout / "models/graph/decoder.py", "from .mine import SCALE\n")
    assert changed(before) == TRAINING
    before = current()
    append(checkout / "models/graph/mine.py", "SCALE = 2\n")
    assert changed(before) == TRAINING
    before = current()
    append(checkout / "features/backbones/motion/xclip.py", "EDITED = 1\n")
    assert changed(before) == {"motion"}


def test_a_librarys_version_counts_where_it_is_used(new_project, models, monkeypatch):
    new_project(models)
    before, real = current(), code._version
    monkeypatch.setattr(code, "_version", lambda n: "0" if n == "pycocoevalcap" else real(n))
    assert changed(before) == {"evaluate"}


def test_inputs_count_by_content_and_leave_no_path_in_the_model(new_project, models, tmp_path):
    new_project(models, model__word_prior=models / "siglip", train__epochs=1)
    before = current()
    moved = shutil.copytree(models, tmp_path / "moved")
    (moved / "siglip/.DS_Store").write_text("Finder")
    Path("data/raw").rename(tmp_path / "raw")
    places = {"dataset.videos": "raw/videos", "dataset.annotations": "raw/annotations"}
    places |= dict.fromkeys(("appearance.source", "model.word_prior"), "moved/siglip")
    places |= {"teacher.model": "moved/bert", "objects.source": "moved/detr"}
    configure(Path(), None, [f"{key}={tmp_path / place}" for key, place in places.items()])
    assert changed(before) == set()

    tiny.run_stages(*tiny.up_to("predict"))
    for file in files_under(Path("data")):
        assert str(tmp_path.parent).encode() not in file.read_bytes(), file
    assert read_json(Path("data/model/config.json"))["orgtrl_version"] == orgtrl.__version__
    (moved / "detr/.DS_Store").write_text("Finder")
    assert orgtrl.load("data/model").caption(tmp_path / "raw/videos/clip00.mp4").text


def test_a_file_replaced_with_its_size_and_time_kept_is_noticed(new_project):
    new_project()
    before, file = current(), Path("features/clip00.npy")
    status = file.stat()
    with file.open("r+b") as content:
        content.seek(-1, os.SEEK_END)
        content.write(b"\x01")
    os.utime(file, ns=(status.st_atime_ns, status.st_mtime_ns))
    assert changed(before) == {"appearance"}


def test_pointing_back_at_a_regenerated_source_gives_its_new_features(new_project):
    def features():
        tiny.run(Path(), "dvc", "repro", "appearance")
        return digest_path(Path("data/features/appearance.zarr"))

    new_project()
    old = features()
    shutil.copytree("features", "backup")
    configure(Path(), None, ["appearance.source=backup"])
    shutil.copy("features/clip01.npy", "features/clip00.npy")
    assert features() == old
    configure(Path(), None, ["appearance.source=features"])
    assert features() != old


def test_a_stage_records_the_params_that_it_really_ran_with(new_project):
    new_project()
    before = current()
    configure(Path(), None, ["dataset.min_count=1"])  # as if while an earlier stage was running
    tiny.run(Path(), "stages.prepare")
    assert (fingerprints.FOLDER / "prepare.json").read_text() != before["prepare"]


def test_a_video_that_timed_out_is_tried_again(new_project, models, monkeypatch):
    new_project(models)
    before, real = current(), pool._Worker.run

    def slow_disk(worker, task, job):
        if job["path"].stem == "clip00":
            raise pool.VideoError(job["path"], "the decoder hung on it", may_pass=True)
        return real(worker, task, job)

    tiny.run_stages("prepare", "frames")
    with monkeypatch.context() as patch:
        patch.setattr(pool._Worker, "run", slow_disk)
        tiny.run_stages("appearance")
    assert changed(before) == {"appearance"}
    before = current()
    tiny.run_stages("appearance")
    assert not read_json(Path("data/features/appearance.zarr/zarr.json"))["attributes"]["broken"]
    assert changed(before) == set()


def test_damaged_cache_entries_are_made_again(new_project, models):
    def outcome():
        tiny.run_stages(*tiny.up_to("train"))
        return digest_path(Path("data/trained"))

    off = dict.fromkeys(("motion__backend", "objects__backend", "teacher__model"), "none")
    new_project(models, model__word_prior=models / "siglip", train__epochs=1, **off)
    expected = outcome()
    for entry in (file for file in cache_root().glob("*/**/*") if file.is_file()):
        content = bytearray(entry.read_bytes())
        content[-len(content) // 3] ^= 1
        entry.write_bytes(content)
    assert outcome() == expected


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("backend: precomputed", "backend: precompted", "did you mean precomputed"),
        ("source: features", "source: ./gone", r"appearance\.source: \./gone does not exist"),
        ("videos: data/raw/videos", "videos: gone", None),  # no stream needs them
        ("annotations: data/raw/annotations", "annotations: gone", "gone does not exist"),
    ],
)
def test_a_mistake_gets_our_message_before_dvc_deletes_anything(new_project, old, new, message):
    new_project()
    current()
    Path("params.yaml").write_text(Path("params.yaml").read_text().replace(old, new))
    if message:
        with pytest.raises(OrgtrlError, match=message):
            current()
    else:
        assert json.loads(current()["prepare"])["inputs"]


def test_a_model_refuses_code_that_computes_something_else(finished, dataset, monkeypatch):
    from orgtrl.features import recipe
    from orgtrl.features.backbones.base import Backbone
    from orgtrl.models.graph.object_graph import ObjectGraph

    with monkeypatch.context() as patch:
        edges = ObjectGraph.edges
        patch.setattr(ObjectGraph, "edges", lambda *given: edges(*given).flip(-1))
        with pytest.raises(OrgtrlError, match="code that computes something else"):
            orgtrl.load(finished / "data/model")

    preprocess = Backbone.preprocess
    monkeypatch.setattr(Backbone, "preprocess", lambda *given: preprocess(*given).flip(1))
    monkeypatch.setattr(recipe, "code_digest", lambda *_: "edited")
    with pytest.raises(OrgtrlError, match="features were made by code that computes something"):
        orgtrl.load(finished / "data/model").caption(dataset / "videos/clip00.mp4")


def test_ctrl_c_prints_no_traceback(new_project):
    new_project()
    stage = "import time; from orgtrl.stages.runner import run\n"
    # Short sleeps, since Python sees a signal that comes just before one only after it.
    stage += "run('frames', lambda _: print(flush=True) or [*map(time.sleep, [0.1] * 600)])"
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    # A shell's background job inherits an order to ignore Ctrl-C.
    heed = "import signal; signal.signal(signal.SIGINT, signal.default_int_handler)\n"
    process = subprocess.Popen([sys.executable, "-c", heed + stage], **pipes)
    process.stdout.readline()
    process.send_signal(signal.SIGINT)
    assert process.communicate()[1].strip() == "interrupted" and process.returncode == 130
