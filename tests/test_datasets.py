import csv
import io
import json
import unicodedata
import zipfile
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from orgtrl.corpus import Corpus
from orgtrl.datasets import annotations
from orgtrl.datasets.formats import read_annotations
from orgtrl.datasets.prepare import prepare
from orgtrl.datasets.settings import DatasetSettings
from orgtrl.datasets.splits import hashed_split
from orgtrl.errors import OrgtrlError
from orgtrl.text import join_words, split_words
from orgtrl.vocabulary import END, PAD, UNKNOWN, Vocabulary

EXPECTED = {"007": ["Un café, noir", "猫が走る"], "b": ["two"]}
CLEAN = 'video,caption\n007,"Un café, noir"\n007,猫が走る\nb,two\n'
RECORDS = [{"video": v, "caption": c} for v, captions in EXPECTED.items() for c in captions]
TABLES = {
    "clean.csv": CLEAN,
    "excel.csv": "\ufeffsep=;\r\nVideo ID;Caption;\r\n"
    "007;Un café, noir;\r\n007;猫が走る;\r\n;;\r\nb;two;\r\n",
    "title.csv": f"My captions,\nmade in May\n\n{CLEAN}\n\n",
    "old_mac.csv": CLEAN.replace("\n", "\r"),
    "spaces.csv": 'VIDEO , CAPTION\n 007 , "Un café, noir" \n007, 猫が走る\nvideo,caption\nb,two',
    "tabs.tsv": "text\tid\tfile\nUn café, noir\t1\t007\n猫が走る\t2\t007\ntwo\t3\tb\n",
    "wide.csv": 'clip,caption 1,caption 2\n007,"Un café,\nnoir",猫が走る\nb,two,\nc,,\n',
    "pandas.csv": ",video,captions\n0,007,\"['Un café, noir', '猫が走る']\"\n1,b,['two']\n",
    "list.json": json.dumps(RECORDS, indent=1),
    "keyed.json": json.dumps({"007": EXPECTED["007"], "b": "two"}),
    "nested.json": json.dumps({"info": {"year": 2020}, "annotations": RECORDS}),
    "lines.jsonl": "\r\n\r\n".join(map(json.dumps, RECORDS)),
    "lines.json": "\n".join(json.dumps({"Video": v, "Captions": c}) for v, c in EXPECTED.items()),
}


@pytest.fixture(autouse=True)
def in_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write(name, text=""):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_bytes(text.encode())
    return Path(name)


def captions(dataset_format, path):
    return {
        video: entry.captions
        for video, entry in read_annotations(dataset_format, Path(path)).items()
    }


def prepared(dataset_format, videos, source="captions"):
    for name in videos:
        write(f"videos/{name}", name)
    prepare(DatasetSettings(dataset_format, "videos", source, min_count=1), True, Path("out"))
    return {split: Corpus.read(Path("out"), split) for split in ("train", "val", "test")}


def prepared_table(lines, videos):
    write("captions/all.csv", "\n".join(["video,caption,split", *lines, "v,x,val", "t,x,test"]))
    return prepared("table", [*videos, "v.mp4", "t.mp4"])["train"]


@pytest.mark.parametrize("name", TABLES)
def test_tables_as_people_save_them(name):
    assert captions("table", write(name, TABLES[name])) == EXPECTED


@given(
    st.lists(
        st.text(st.characters(codec="utf-8", exclude_characters="[\0"), max_size=12),
        min_size=1,
        max_size=5,
    ),
    st.sampled_from(",;\t|"),
    st.sampled_from([csv.QUOTE_ALL, csv.QUOTE_MINIMAL]),
)
def test_any_caption_survives_any_separator(tmp_path_factory, texts, separator, quoting):
    texts = [*(f'{text}" {separator}"' for text in texts), *texts]
    content = io.StringIO()
    csv.writer(content, delimiter=separator, quoting=quoting).writerows(
        [("video", "caption"), *(("a", t) for t in texts)]
    )
    path = write(tmp_path_factory.mktemp("table") / "t.csv", content.getvalue())
    assert captions("table", path) == {
        "a": [" ".join(text.split()) for text in texts if text.split()]
    }


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("t.csv", "a,one\nb,two", "no header row"),
        ("t.csv", "video,caption\na,one, two", "row 2 has 3 cells"),
        ("t.csv", 'video,caption\na,one\nb,"two\nc,three', "row 3: a quotation mark"),
        ("t.csv", "video,caption\na,one\n,two", "row 3 has a caption and no video"),
        (
            "t.csv",
            "video,caption,split\na,one,train\na,two,Test",
            "row 3: .* in train since t.csv row 2",
        ),
        ("t.csv", "video,caption,split\na,one,holdout", "row 2: the split 'holdout'"),
        ("t.csv", "video,caption\na," + "x" * 5001, "row 2: .* limit of 5,000"),
        ("t.json", '{"a": "one", "a": "two"}', "'a' is there twice"),
        ("t.json", '[{"video": "a", "caption": {"en": "x"}}]', "item 1: a caption must be text"),
        ("t.json", "[" * 100_000, "not valid JSON"),
        ("t.jsonl", '{"video": "a", "caption": "x"}\n{"video": "b"}', "line 2 is not an object"),
    ],
    ids=lambda value: value[:30],
)
def test_bad_tables_are_refused_by_row(name, text, message):
    with pytest.raises(OrgtrlError, match=message):
        captions("table", write(name, text))


def test_other_encodings_and_huge_files_are_refused():
    Path("t.csv").write_bytes("video,caption\na,café".encode("cp1252"))
    with pytest.raises(OrgtrlError, match="line 2 is not UTF-8"):
        captions("table", "t.csv")
    with Path("t.csv").open("wb") as file:
        file.truncate(annotations.MAX_FILE_BYTES + 1)
    with pytest.raises(OrgtrlError, match="limit of 512 MB"):
        captions("table", "t.csv")


def test_ids_find_their_files():
    lines = [
        "a.mp4,1,train",
        "a,2,",
        "sub/a2,3,train",
        "A2.MOV,4,train",
        r"C:\clips\take.2.avi,5,train",
    ]
    lines += ["café,6,train", "../gone,7,train", "x/c,8,train", "y/c,9,train"]
    files = [
        "a.mp4",
        "sub/a2.mov",
        "take.2.avi",
        unicodedata.normalize("NFD", "café.mp4"),
        "x/c.mp4",
        "y/c.mp4",
    ]
    train = prepared_table(lines, files)
    assert train.missing == ["../gone"]
    assert train.captions == {
        "a": ["1", "2"],
        "sub/a2": ["3", "4"],
        "take.2": ["5"],
        "café": ["6"],
        "x/c": ["8"],
        "y/c": ["9"],
    }


@pytest.mark.parametrize(
    ("lines", "files", "message"),
    [
        (["a,x,train"], ["a.mp4", "a.avi"], "row 2: 'a' could be a.avi or a.mp4"),
        (["a,x,train"], ["1/a.mp4", "2/a.mp4"], "row 2: 'a' could be"),
        (["a.mp4,x,train", "a.avi,x,train"], ["a.mp4", "a.avi"], "row 3: .* have one id"),
        (["a,x,train", "a.mp4,x,test"], ["a.mp4"], "row 3: this video is in test"),
        (["a,x,train"], [], "the train split is empty: none of its 1 videos"),
    ],
)
def test_what_is_ambiguous_is_refused(lines, files, message):
    with pytest.raises(OrgtrlError, match=message):
        prepared_table(lines, files)


def test_a_folder_that_matches_nothing_shows_both_sides():
    write("captions/t.csv", CLEAN)
    with pytest.raises(OrgtrlError, match=r"like 'other\.mp4'.* like '007'"):
        prepared("table", ["other.mp4"])


def test_adding_videos_moves_none():
    def splits(count, column=""):
        write(
            "captions/t.csv",
            "video,caption,split\n"
            + "".join(f"v{n},x,{column and (column if n else 'test')}\n" for n in range(count)),
        )
        found = prepared("table", [f"v{n}.mp4" for n in range(count)])
        return {video: split for split, corpus in found.items() for video in corpus.captions}

    assert sorted(splits(3).values()) == ["test", "train", "val"]
    assert splits(60).items() <= splits(90).items()
    assert 750 < sum(hashed_split(f"v{n}") == "train" for n in range(1000)) < 850
    # A table with train and test alone gives up some training videos for validation.
    assert [video for video, split in splits(60, "train").items() if split == "test"] == ["v0"]


MSVD = sorted(f"{prefix}{n}_0_9" for prefix in ("-a", "B", "_c", "d", "Z") for n in range(394))


@pytest.mark.parametrize("form", ["descriptions", "sents", "corpus"])
def test_msvd_forms_give_the_standard_split(form):
    if form == "descriptions":
        write(
            "captions/AllVideoDescriptions.txt",
            "# a comment\n\n" + "".join(f"{c} a cat\u2028runs\r\n" for c in MSVD[::-1]),
        )
    elif form == "sents":
        write(
            "captions/youtube_mapping.txt", "".join(f"{c} vid{n}\n" for n, c in enumerate(MSVD, 1))
        )
        for split, numbers in {
            "train": range(1, 1201),
            "val": range(1201, 1301),
            "test": range(1301, 1971),
        }.items():
            write(
                f"captions/sents_{split}_lc_nopunc.txt",
                "".join(f"vid{n}\ta cat runs\n" for n in numbers),
            )
    else:
        rows = (
            f'{c[:-4]},0,9,{language},"{text}"\n'
            for c in MSVD
            for language, text in [("English", "a cat\r\nruns"), ("German", "x")]
        )
        write(
            "captions/video_corpus.csv", "VideoID,Start,End,Language,Description\n" + "".join(rows)
        )
    found = prepared("msvd", [f"{MSVD[1199]}.avi", f"{MSVD[1200]}.avi", "vid1301.avi"])
    assert [corpus.captions for corpus in found.values()] == [
        {MSVD[n]: ["a cat runs"]} for n in (1199, 1200, 1300)
    ]
    assert [len(corpus.missing) for corpus in found.values()] == [1199, 99, 669]


def test_part_of_msvd_has_no_standard_split():
    write("captions/AllVideoDescriptions.txt", "".join(f"{clip} a cat\n" for clip in MSVD[:50]))
    with pytest.raises(OrgtrlError, match="lists 50 clips"):
        prepared("msvd", [f"{MSVD[0]}.avi"])


def test_msrvtt_archives_beside_their_contents():
    def document(**splits):
        videos = [{"video_id": video, "split": split} for video, split in splits.items()]
        return json.dumps(
            {"videos": videos, "sentences": [{"video_id": v, "caption": "A man."} for v in splits]}
        )

    path = write(
        "captions/train_val_videodatainfo.json", document(video0="train", video1="validate")
    )
    with zipfile.ZipFile("captions/all.zip", "w") as archive:
        archive.write(path, path.name)
        archive.writestr("test_videodatainfo.json", document(video2="test", video3="test"))
        archive.writestr("__MACOSX/._test_videodatainfo.json", b"\xff")
    found = prepared("msrvtt", ["video0.mp4", "video1.mp4", "video2.mp4"])
    assert [corpus.captions for corpus in found.values()] == [
        {f"video{n}": ["A man."]} for n in range(3)
    ]
    assert found["test"].missing == ["video3"]
    assert Vocabulary.read(Path("out/vocabulary.json")).words[3:] == ["a", "man"]


def test_vatex_has_its_own_names_and_text_rules():
    for n, name in enumerate(("training_v1.0", "validation_v1.0", "public_test_english_v1.1")):
        write(
            f"captions/vatex_{name}.json",
            json.dumps([{"videoID": f"a_b{n}_000001_000011", "enCap": ["Hi, you."]}]),
        )
    found = prepared("vatex", ["a_b0.mp4", "a_b1_000001_000011.mp4", "a_b2.mkv"])
    assert [list(corpus.captions) for corpus in found.values()] == [
        [f"a_b{n}_000001_000011"] for n in range(3)
    ]
    vocabulary = Vocabulary.read(Path("out/vocabulary.json"))
    assert (
        vocabulary.max_words == 30
        and vocabulary.decode(vocabulary.encode(["Hi, you."])[0]) == "hi, you."
    )


def test_a_missing_dataset_says_where_to_get_it():
    with pytest.raises(OrgtrlError, match=r"captions does not exist; download them from https://"):
        prepared("msvd", [])


@pytest.mark.parametrize(
    ("caption", "expected"),
    [
        ("A man's T-shirt, wet!", "a mans t shirt wet"),
        ("猫が走る。", "猫が走る"),
        ("लड़का दौड़ता है।", "लड़का दौड़ता है"),
        ("<unk> Éa", "unk éa"),
    ],
)
def test_text_rules(caption, expected):
    assert join_words(split_words(caption, False)) == unicodedata.normalize("NFC", expected)


@given(st.lists(st.text("ab c.É猫", max_size=14), min_size=1, max_size=8), st.booleans())
def test_vocabulary_keeps_words_seen_twice_in_any_order(texts, punctuation):
    vocabulary = Vocabulary.build(texts, 2, 4, punctuation)
    assert vocabulary.words == Vocabulary.build(texts[::-1], 2, 4, punctuation).words
    seen = [word for text in texts for word in vocabulary.split(text)[:4]]
    for text, row in zip(texts, vocabulary.encode(texts), strict=True):
        words = vocabulary.split(text)
        expected = [vocabulary.ids[w] if seen.count(w) > 1 else UNKNOWN for w in words[:4]]
        assert row[row != PAD].tolist() == expected + [END] * (len(words) <= 4)
