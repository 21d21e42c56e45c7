"""`orgtrl upgrade`, on a project that release 0.2.1's own code made and ran."""

import io
import json
import shutil
import subprocess
import sys
import tarfile
from pathlib import Path

import pytest

import orgtrl
from orgtrl.project.create import configure, init_project
from orgtrl.project.git import git
from orgtrl.project.template import require_seeing_stages
from orgtrl.project.upgrade import upgrade
from orgtrl.system.errors import OrgtrlError
from orgtrl.system.files import digest_path, read_json
from orgtrl.system.settings import read_params
from tests import tiny

RELEASE, BEFORE_SEEING = "2a2ca10", "f5f5908"
MAKE_AND_RUN = """
import importlib, json, os, shutil, sys, yaml
from pathlib import Path
from orgtrl.commands.project import init_project
project, dataset, assignments = json.loads(sys.argv[1])
init_project(Path(project), "demo", assignments)
os.chdir(project)
shutil.copytree(dataset, "data/raw", dirs_exist_ok=True)
for stage in list(yaml.safe_load(open("dvc.yaml"))["stages"])[:-2]:
    importlib.import_module(f"stages.{stage}").main(yaml.safe_load(open("params.yaml")))
"""


@pytest.fixture(scope="module")
def earlier(tmp_path_factory, models, dataset):
    archive = subprocess.run(["git", "archive", RELEASE], cwd=tiny.ROOT, capture_output=True)
    if archive.returncode:
        pytest.skip("needs the repository's history")
    folder = tmp_path_factory.mktemp("earlier")
    for member in (files := tarfile.open(fileobj=io.BytesIO(archive.stdout))):  # noqa: SIM115
        if member.isfile():
            (folder / "code" / member.name).parent.mkdir(parents=True, exist_ok=True)
            (folder / "code" / member.name).write_bytes(files.extractfile(member).read())
    changes = {"teacher__model": "none", "predict__samples": 8, "predict__neighbours": 2}
    given = [str(folder / "project"), str(dataset), tiny.settings(models, **changes)]
    command = [sys.executable, "-c", MAKE_AND_RUN, json.dumps(given)]
    subprocess.run(command, cwd=folder / "code", check=True, capture_output=True)
    return folder / "project"


@pytest.fixture
def project(earlier, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(earlier, tmp_path / "project", symlinks=True))


def test_nothing_is_lost_and_the_project_runs(project, models, capsys, no_java):
    with pytest.raises(OrgtrlError, match="run `orgtrl upgrade`"):
        configure(Path(), "modern", [])
    params, first = read_params(Path("params.yaml")), git(Path(), "rev-parse", "HEAD").stdout
    before = [digest_path(path) for path in (models, Path("data/features"), Path("data/model"))]
    upgrade()
    assert not Path("orgtrl").exists() and not Path("data/inputs").exists()
    assert before == [digest_path(p) for p in (models, Path("data/features"), Path("data/model"))]
    now = read_params(Path("params.yaml"))
    assert all(values.items() <= now[section].items() for section, values in params.items())
    assert git(Path(), "rev-parse", "HEAD~").stdout == first
    assert not git(Path(), "status", "--porcelain").stdout
    upgrade()
    assert "up to date" in capsys.readouterr().err

    predictions = read_json(Path("reports/predictions.json"))
    said = tiny.run(Path(), "dvc", "repro", "appearance", "motion", "objects").stderr
    assert said.count("0 of 18 videos to extract") == 3
    tiny.run_stages(*tiny.STAGES[tiny.STAGES.index("objects") + 1 :])
    (kept,) = Path("data").glob("model-before-*")
    captioner = orgtrl.load(kept)
    for item in predictions:
        assert captioner.caption(f"data/raw/videos/{item['image_id']}.mp4").text == item["caption"]


def test_a_pipeline_without_the_teachers_deps_is_upgraded_before_it_sees(in_folder):
    show = ["git", "show", f"{BEFORE_SEEING}:dvc.yaml"]
    if not (released := subprocess.run(show, cwd=tiny.ROOT, capture_output=True, text=True).stdout):
        pytest.skip("needs the repository's history")
    init_project(Path(), "distilled", [])
    Path("dvc.yaml").write_text(released)
    with pytest.raises(OrgtrlError, match="run `orgtrl upgrade`"):
        tiny.run_stages("fingerprint")
    upgrade()
    assert Path("dvc.yaml").read_text() == (tiny.ROOT / "dvc.yaml").read_text()
    require_seeing_stages(Path())


@pytest.mark.parametrize("name", ["orgtrl/model/decoder.py", "orgtrl/mine.py", "dvc.yaml"])
def test_the_users_edits_are_never_dropped(project, name):
    with open(name, "a") as file:
        file.write("# mine\n")
    before = digest_path(Path())
    with pytest.raises(OrgtrlError, match=f"edited or added {name}"):
        upgrade()
    assert digest_path(Path()) == before


def test_a_project_that_lacks_only_a_new_param_gets_it(in_folder, capsys):
    init_project(Path(), "demo", [])
    upgrade()
    assert "up to date" in capsys.readouterr().err
    file, whole = Path("params.yaml"), read_params(Path("params.yaml"))
    lines = file.read_text().splitlines(keepends=True)
    file.write_text("".join(line for line in lines if "min_change" not in line))
    upgrade()
    assert read_params(file) == whole
