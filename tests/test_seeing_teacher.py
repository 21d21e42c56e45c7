"""A vision-language model as the teacher: its advice, its captions, and what it may not see."""

import shutil
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
import torch

import orgtrl
from orgtrl.datasets.corpus import Corpus
from orgtrl.datasets.vocabulary import END, Vocabulary
from orgtrl.features.batches import Features
from orgtrl.models.folder import read_model
from orgtrl.project import fingerprints
from orgtrl.project.create import configure, init_project
from orgtrl.project.params import load_params
from orgtrl.system.cache import cache_root
from orgtrl.system.errors import OrgtrlError
from orgtrl.system.files import digest_path, read_json
from orgtrl.teachers.seeing.words import Spellings, Spelt, word_spans
from orgtrl.training.loop import Trainer
from tests import tiny
from tests.tiny_distilled import (
    COLOURS,
    DATASET,
    SECRET,
    SOFT,
    advice,
    assert_advice_fits_its_place,
    make,
)

CPU = torch.device("cpu")


@pytest.fixture(scope="module")
def distilled(tmp_path_factory, models):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("ORGTRL_PRECISION", "float32")
        patch.setattr("orgtrl.evaluation.java.has_java", lambda: False)
        patch.chdir(folder := tmp_path_factory.mktemp("distilled"))
        make(models, dataset__punctuation="remove")
        tiny.run_stages(*tiny.STAGES)
    return folder


@pytest.fixture
def project(distilled, tmp_path, monkeypatch):
    monkeypatch.setenv("ORGTRL_PRECISION", "float32")
    monkeypatch.chdir(shutil.copytree(distilled, tmp_path / "project"))


def test_bare_videos_get_captions_that_train_and_are_never_references(project):
    written = read_json(SOFT / "model_written.json")
    assert read_json(DATASET / "bare.json") == [f"v{n}" for n in range(18, 24)]
    assert set(written) == {f"v{n:02}" for n in (*range(12), *range(18, 24))}
    assert len(written["v00"]) <= 2 and [len(written[v]) for v in ("v01", "v18")] == [3, 4]
    for n in range(18, 24):
        assert (
            Counter(written[f"v{n}"]).most_common(1)[0][0] == f"A {COLOURS[n % 3]} box, it moves."
        )
    assert Features(Path("data/features"), ["visual_tokens"]).videos.isdisjoint(
        {"v15", "v16", "v17"}
    )
    assert "model-written" in Path("reports/index.html").read_text()
    for item, colour in zip(read_json(Path("reports/predictions.json")), COLOURS, strict=True):
        assert colour in item["caption"]
    assert "red" in orgtrl.load("data/teacher/model").caption("data/raw/videos/v15.mp4").text

    configure(Path(), None, ["predict.neighbours=2"])
    tiny.run_stages("predict")
    people = Corpus.read(DATASET, "train").captions
    assert read_json(Path("data/model/neighbours.json")) == list(people.values())
    assert sum(map(len, people.values())) == 13


def test_each_soft_row_is_of_its_own_video_caption_and_word(project):
    assert_advice_fits_its_place()


def test_a_teacher_that_runs_in_bfloat16_gives_such_rows_too(project, monkeypatch):
    before = digest_path(SOFT)
    monkeypatch.setenv("ORGTRL_PRECISION", "mixed")
    monkeypatch.setattr(torch.cpu, "get_capabilities", lambda: {"avx512_bf16": 1}, raising=False)
    tiny.run_stages("soft_targets")
    assert digest_path(SOFT) != before  # the float32 readings in the cache are not taken
    assert_advice_fits_its_place()


@torch.no_grad()
def test_a_caption_that_the_teacher_was_tuned_on_is_not_recited(project):
    def secret_log_prob(name):
        model = read_model(Path("data/teacher", name), CPU)
        visual = Features(Path("data/features"), ["visual_tokens"]).inputs(["v00"], CPU)
        context = model.network.context(model.prompt_tokens, visual["visual_tokens"].flatten(1, 2))
        answer = torch.tensor([[model.network.answer(SECRET)]])
        return model.network(model.prompt_tokens, context, answer).sum()

    assert secret_log_prob("half_0") > secret_log_prob("half_1") + 5
    found = advice()
    assert dict(found["v00"])[SECRET][1].get("zorb-9", 0) < 0.001
    assert found["v03"][0][1][1]["zorb-9"] > 0.005  # it looks alike, and has the other adapter


def test_a_killed_teacher_and_its_readings_go_on_to_the_same_bytes(project, monkeypatch):
    before = [digest_path(path) for path in (Path("data/teacher"), SOFT)]
    steps, train_step = [], Trainer._train_step

    def counted(trainer, *arguments):
        if len(steps) == 110:  # in the second adapter
            steps.append("killed")
            raise KeyboardInterrupt
        steps.append(trainer)
        train_step(trainer, *arguments)

    monkeypatch.setattr(Trainer, "_train_step", counted)
    with pytest.raises(KeyboardInterrupt):
        tiny.run_stages("teacher")
    tiny.run_stages("teacher")
    assert len(set(steps[111:])) < 3 and not list(cache_root().glob("checkpoints/*"))
    monkeypatch.setattr("orgtrl.teachers.seeing.reading._Recorder", None)  # all is in the cache
    tiny.run_stages("soft_targets")
    assert [digest_path(path) for path in (Path("data/teacher"), SOFT)] == before


def test_no_bare_video_is_held_out_footage(in_folder, models):
    make(models)
    videos = Path("data/raw/videos")
    shutil.copy(videos / "v15.mp4", videos / "again.mp4")
    shutil.copy(videos / "v18.mp4", videos / "v18 copy.mp4")
    (videos / "test").mkdir()
    (videos / "v19.mp4").rename(videos / "test/v19.mp4")
    (videos / "v20.mp4").rename(videos / "v21.mkv")
    tiny.run_stages("prepare")
    bare = read_json(DATASET / "bare.json")
    assert len(bare) == 5 and bare[1:] == ["v21.mkv", "v21.mp4", "v22", "v23"]


def test_a_bare_video_does_not_take_a_captioned_clips_id(in_folder, models):
    make(models)
    Path("data/raw/videos/v01.mp4").rename("data/raw/videos/v21.mp4.mkv")
    table = Path("data/raw/annotations/captions.csv")
    table.write_text(table.read_text().replace("v01,", "v21.mp4.mkv,"))
    tiny.run_stages("prepare")
    assert Corpus.read(DATASET, "train").captions["v21.mp4"] == ["A green box, it moves."]
    assert read_json(DATASET / "bare.json") == ["v18", "v19", "v20", "v22", "v23"]
    noted = read_json(DATASET / "noted.json")
    assert noted["bare videos left out since a captioned clip has their name"] == ["v21.mp4"]


def test_what_shapes_the_teacher_reruns_it(in_folder, models):
    def changed_by(assignment):
        stages = fingerprints.STAGE_PARAMS
        before = {stage: fingerprints.fingerprint(stage, load_params()) for stage in stages}
        configure(Path(), None, [assignment])
        return {s for s in stages if fingerprints.fingerprint(s, load_params()) != before[s]}

    make(models)
    assert changed_by("teacher.keyframes=2") == {"visual_tokens", "teacher"}
    assert changed_by("adapter.rank=4") == {"teacher", "train"}
    assert changed_by("dataset.min_count=2") == {"prepare", "soft_targets"}
    code = fingerprints.fingerprint("soft_targets", load_params())["code"]
    assert "orgtrl.models.vision_language.inference" in code
    assert "orgtrl.models.graph.decoder" not in code


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ("teacher.model=none", "set teacher.model to"),
        ("visual_tokens.backend=none", "needs a teacher that sees"),
        ("soft_targets.written_captions=0", "bare_videos needs"),
    ],
)
def test_params_that_do_not_go_together_are_refused(in_folder, change, message):
    with pytest.raises(OrgtrlError, match=message):
        init_project(Path(), "distilled", [change])


@pytest.mark.parametrize(
    ("pieces", "punctuation", "expected"),
    [
        ("A| cook|ing|,| here|.", False, {0: "A", 1: " cooking", 2: ", here", 3: ".$"}),
        ("A| cook|ing|,| here", True, {0: "A", 1: " cooking", 2: ",", 3: " here", 4: "$"}),
        ("一个|人", False, {2: "人", 3: "$"}),
        ("a| b| c| d| e| f", False, {0: "a", 1: " b", 2: " c", 3: " d"}),
    ],
)
def test_each_word_is_found_among_the_tokens(pieces, punctuation, expected):
    def spell(tokens):
        return "".join(pieces[token] for token in tokens)

    pieces = [*pieces.split("|"), "$"]
    rules, answer = Vocabulary([], 4, punctuation), list(range(len(pieces)))
    spans = word_spans(spell(answer[:-1]), answer, spell, rules)
    assert {position: spell(answer[span]) for position, span in spans.items()} == expected


def test_what_branches_off_the_true_word_goes_to_the_words_on_that_branch():
    cooking, cooked, run, running = range(3, 7)
    cook, ing, ed, ru, end, unseen = range(50, 56)
    uses = {(cooking, (cook, ing)): 1, (cooked, (cook, ed)): 9, (END, (end,)): 5}
    spellings = Spellings(Counter(uses | {(run, (ru,)): 1, (running, (ru, ing)): 3}), 7)
    tokens = np.array([[cook, ru, end, unseen], [ing, ed, end, ru]])
    log_probs = np.log([[0.5, 0.2, 0.1, 0.2], [0.6, 0.2, 0.1, 0.1]])
    (found,) = spellings([Spelt(cooking, (cook, ing), (0, 1))], tokens, log_probs)
    assert found.tolist() == pytest.approx([0, 0.1, 0, 0.3, 0.1, 0.05, 0.15])
