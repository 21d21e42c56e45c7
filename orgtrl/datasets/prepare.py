"""The `prepare` stage: which clips there are, their splits and captions, and the vocabulary."""

from pathlib import Path
from typing import Any

from orgtrl.datasets.annotations import Entry
from orgtrl.datasets.bare import bare_videos
from orgtrl.datasets.clips import SPLITS, VideoList
from orgtrl.datasets.corpus import Corpus
from orgtrl.datasets.dataset import Dataset, read_dataset
from orgtrl.datasets.formats import advice
from orgtrl.datasets.settings import MAX_WORDS, DatasetSettings
from orgtrl.datasets.text import has_inner_marks, written_words
from orgtrl.datasets.vocabulary import SPECIALS, Vocabulary
from orgtrl.system.errors import OrgtrlError
from orgtrl.system.files import replacing, write_json
from orgtrl.system.progress import note
from orgtrl.video.listing import list_videos

_NOTES = "noted.json"


def prepare(settings: DatasetSettings, needs_videos: bool, output: Path) -> None:
    """`needs_videos` is false when every stream is precomputed: the folder may then be empty."""
    folder = Path(settings.videos)
    dataset = read_dataset(settings, list_videos(folder))
    if not dataset.names and needs_videos:
        raise OrgtrlError(f"dataset.videos: {folder} holds no videos; {advice(settings.format)}")
    if obstacle := dataset.obstacle():
        raise OrgtrlError(obstacle)
    corpora = [_corpus(dataset, split) for split in SPLITS]
    vocabulary = _vocabulary(dataset, corpora[0].sentences())
    clips = {video: dataset.clips[video] for corpus in corpora for video in corpus.captions}
    dataset.add_digests(list(clips.values()))
    bare = bare_videos(dataset) if settings.bare_videos else {}
    clips |= bare
    with replacing(output) as scratch:
        videos = {video: _listed(clips[video]) for video in sorted(clips)}
        VideoList(folder, videos).write(scratch / "videos.json")
        vocabulary.write(scratch / "vocabulary.json")
        for corpus in corpora:
            corpus.write(scratch)
        write_json(scratch / "bare.json", sorted(bare))
        missing_captions = {video: dataset.clips[video].captions for video in corpora[0].missing}
        write_json(scratch / "train_missing.json", missing_captions)
        write_json(scratch / _NOTES, dataset.notes.portable(Path(settings.annotations)))
    for line in dataset.notes.lines(output / _NOTES):
        note(line)
    for corpus in corpora:
        found, missing = len(corpus.captions), len(corpus.missing)
        note(f"{corpus.split}: {found:,} of {found + missing:,} listed videos are present")
    if settings.bare_videos:
        note(f"bare: {len(bare):,} videos have no caption, and the teacher will write theirs")
    note(f"vocabulary: {len(vocabulary) - len(SPECIALS):,} words")


def _corpus(dataset: Dataset, split: str) -> Corpus:
    captions = {video: entry.captions for video, entry in dataset.present(split).items()}
    listed = (video for video, entry in dataset.clips.items() if entry.split == split)
    return Corpus(split, captions, [video for video in listed if video not in captions])


def _listed(entry: Entry) -> dict[str, Any]:
    fields = {name: getattr(entry, name) for name in ("file", "digest", "split", "start", "end")}
    return fields | ({"other_names": entry.other_names} if entry.other_names else {})


def _vocabulary(dataset: Dataset, captions: list[str]) -> Vocabulary:
    settings, as_written = dataset.settings, not dataset.is_the_papers
    max_words, punctuation = settings.text_rules()
    if as_written and settings.punctuation == "auto":
        # Captions of several clauses cannot be read without it.
        punctuation = 2 * sum(map(has_inner_marks, captions)) > len(captions)
    if as_written and settings.max_words == "auto":
        lengths = {text: len(written_words(text, punctuation)) for text in set(captions)}
        max_words = min(max(max_words, *lengths.values()), MAX_WORDS)
        cut = sorted(f"{text[:40]}..." for text, length in lengths.items() if length > max_words)
        dataset.notes.add(f"captions that the word-level model cuts at {max_words} words", *cut)
    vocabulary = Vocabulary.build(captions, settings.min_count, max_words, punctuation, as_written)
    if len(vocabulary) == len(SPECIALS):
        raise OrgtrlError(
            f"no word is in the training captions of {settings.annotations} "
            f"{settings.min_count} times; lower dataset.min_count"
        )
    return vocabulary.commonest(settings.max_vocabulary)
