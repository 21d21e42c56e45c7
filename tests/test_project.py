"""`orgtrl init`, `orgtrl configure`, and the checks on params."""

import subprocess
import sys
from dataclasses import fields
from pathlib import Path

import pytest

from orgtrl.datasets.demo import SPLIT_SIZES, draw_demo
from orgtrl.datasets.formats import read_annotations
from orgtrl.project.create import configure, init_project
from orgtrl.project.params import SECTIONS, load_params, parse_params
from orgtrl.project.params_file import PRESETS
from orgtrl.project.preflight import check_resources
from orgtrl.project.sweep import study_rows
from orgtrl.system import hub
from orgtrl.system.errors import OrgtrlError
from orgtrl.system.settings import read_params
from tests import tiny

PARAMS = Path("params.yaml")


@pytest.fixture
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    init_project(Path(), "demo", [])
    return tmp_path


def test_the_checked_in_params_are_the_demo_and_list_every_key(project):
    shown = subprocess.run(
        ["git", "show", "HEAD:params.yaml"], cwd=tiny.ROOT, capture_output=True, text=True
    )
    assert PARAMS.read_text() == (shown.stdout or (tiny.ROOT / PARAMS).read_text())
    documented = (tiny.ROOT / "docs/params.md").read_text()
    for section, kind in SECTIONS.items():
        assert list(read_params(PARAMS)[section]) == [field.name for field in fields(kind)]
        assert all(f"`{section}.{field.name}`" in documented for field in fields(kind))


@pytest.mark.parametrize("preset", sorted(file.stem for file in PRESETS.glob("*.yaml")))
def test_each_preset_is_valid_and_documented_and_its_hub_models_are_pinned(project, preset):
    configure(Path(), preset, [])
    params = parse_params(read_params(PARAMS))
    sources = [params[stream].source for stream in ("appearance", "visual_tokens")]
    sources += [params["teacher"].model, params["model"].word_prior]
    assert {source for source in sources if "/" in source} <= hub.PINNED.keys()
    assert params["model"].word_prior in ("none", params["appearance"].source)
    assert f"| `{preset}` |" in (tiny.ROOT / "docs/params.md").read_text()


def test_a_preset_has_the_values_of_its_base_but_for_its_own(project):
    configure(Path(), "modern", [])
    modern = read_params(PARAMS)
    configure(Path(), "paper", [])
    configure(Path(), "best", [])
    best = read_params(PARAMS)
    changed = {f"{s}.{key}" for s in modern for key in modern[s] if best[s][key] != modern[s][key]}
    assert changed == {
        "appearance.source",
        "appearance.int8",
        "model.word_prior",
        "predict.samples",
    }


def test_presets_keep_comments_and_the_dataset(project):
    configure(Path(), None, ["dataset.format=vatex", "dataset.videos=007"])
    configure(Path(), "modern", [])
    configure(Path(), "paper", ["train.learning_rate=3e-4"])
    assert "# lambda; 0 turns TRL off" in PARAMS.read_text()
    paper = parse_params(read_params(PARAMS))
    assert (paper["dataset"].videos, paper["dataset"].text_rules()) == ("007", (30, True))
    assert (paper["frames"].keyframes, paper["objects"].count, paper["soft_targets"].top_k) == (
        28,
        5,
        50,
    )
    assert (
        paper["teacher"].epochs,
        paper["teacher"].learning_rate,
        paper["teacher"].batch_size,
    ) == (10, 3e-5, 128)
    assert (
        paper["train"].learning_rate,
        paper["train"].batch_size,
        paper["predict"].beam_size,
    ) == (3e-4, 128, 5)
    assert (
        paper["predict"].samples == paper["predict"].neighbours == 0
        and paper["model"].word_prior == "none"
    )


def test_init_overwrites_nothing_and_finds_paths_from_where_it_was_typed(project):
    with pytest.raises(OrgtrlError, match="already exists"):
        init_project(Path(), "demo", [])
    Path("inner/table.csv").parent.mkdir()
    Path("inner/table.csv").touch()
    init_project(
        Path("inner"), "demo", ["dataset.videos=data", "dataset.annotations=inner/table.csv"]
    )
    dataset = read_params("inner" / PARAMS)["dataset"]
    assert (dataset["videos"], dataset["annotations"]) == (str(project / "data"), "table.csv")


@pytest.mark.parametrize(
    ("assignment", "message"),
    [
        ("train.epoch=3", r"did you mean train\.epochs"),
        ("train.kl_weight=1.5", r"train\.kl_weight should be less than or equal to 1, not 1.5"),
        ("train.epochs=2.5", "valid integer"),
        ("train.epochs=true", "valid integer"),
        ("train.learning_rate=.nan", "learning_rate should be"),
        ("model.graph=Compleet", "did you mean complete"),
        ("model.word_prior=other/model", "the model that makes the appearance features"),
        ("train.epochs", "KEY=VALUE"),
    ],
)
def test_a_bad_value_changes_nothing(project, assignment, message):
    before = PARAMS.read_text()
    with pytest.raises(OrgtrlError, match=message):
        configure(Path(), "paper", [assignment])
    assert PARAMS.read_text() == before


def test_the_first_stage_refuses_a_mistake_meant_for_the_last(project):
    PARAMS.write_text(PARAMS.read_text().replace("beam_size", "beam_sise"))
    result = tiny.run(project, "stages.prepare", check=False)
    assert (
        result.stderr == "error: unknown param predict.beam_sise; did you mean predict.beam_size?\n"
    )


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        (
            {"motion__backend": "resnext3d", "motion__source": "weights/r.pth"},
            r"weights/r\.pth is not a file\. Download .*kenshohara",
        ),
        ({"teacher__model": "someone/not-cached"}, r"teacher\.model: .* cannot be fetched"),
        ({"train__word_vectors": "spacy:no_such_model"}, "spacy download"),
        ({"appearance__source": "gone.h5"}, r"gone\.h5 does not exist"),
    ],
)
def test_missing_resources_say_what_to_do(new_project, changes, message):
    new_project(**changes)
    with pytest.raises(OrgtrlError, match=message):
        check_resources(load_params())


@pytest.mark.parametrize("study", ["table4", "table5", "figure5"])
def test_every_row_of_a_study_is_a_valid_change_of_params(project, study):
    rows = study_rows(study, read_params(PARAMS))
    for changes in rows.values():
        configure(Path(), "demo", [f"{key}={value}" for key, value in changes.items()])
    assert len({str(changes) for changes in rows.values()}) == len(rows) >= 4


@pytest.mark.parametrize(
    "module",
    [
        "orgtrl.cli",
        "stages.fingerprint",
        "stages.prepare",
        "stages.frames",
        "stages.appearance",
        "stages.evaluate",
    ],
)
def test_light_work_imports_nothing_heavy(module):
    code = f"import sys, {module}\n"
    code += "print(*{'torch', 'transformers', 'dvc'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], cwd=tiny.ROOT).strip() == b""


def test_the_demo_has_varied_captions_for_each_video(tmp_path):
    draw_demo(tmp_path / "demo")
    entries = read_annotations("demo", tmp_path / "demo/captions.csv")
    assert (
        len(entries) == len(list((tmp_path / "demo/videos").iterdir())) == sum(SPLIT_SIZES.values())
    )
    assert all(len(set(entry.captions)) > 2 for entry in entries.values())
