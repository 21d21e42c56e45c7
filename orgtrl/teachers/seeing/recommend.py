"""The `soft_targets` stage for a teacher that sees: more captions, and top words for them all."""

from collections import Counter
from dataclasses import dataclass
from itertools import compress, count
from pathlib import Path

import numpy as np

from orgtrl.datasets.corpus import Corpus
from orgtrl.datasets.settings import DatasetSettings
from orgtrl.datasets.vocabulary import PAD, START, UNKNOWN, Vocabulary
from orgtrl.features.batches import Features
from orgtrl.models.folder import read_model
from orgtrl.models.vision_language.model import STREAM, VisionLanguageModel
from orgtrl.system.cache import content_digest
from orgtrl.system.devices import default_device, note_device
from orgtrl.system.files import read_json
from orgtrl.system.progress import note, progress
from orgtrl.teachers.seeing.reading import Reading, read_videos
from orgtrl.teachers.seeing.videos import HALVES, WHOLE, halves
from orgtrl.teachers.seeing.words import Spellings, Spelt, word_spans
from orgtrl.teachers.settings import SoftTargetsSettings
from orgtrl.teachers.smoothing import top_shares
from orgtrl.training.soft_targets import ModelWritten, SoftTargets


@dataclass
class _Lesson:
    """What the teacher made of one video."""

    entry: Path  # of its `Reading`
    written: list[str]
    spans: dict[int, dict[int, slice]]  # by caption of the reading, as `word_spans` gives them

    def spelt(self, words: np.ndarray) -> dict[tuple[int, int], Spelt]:
        """By place in `words` [captions, T], the video's captions in the student's vocabulary."""
        reading = Reading.read(self.entry)
        answers, rows = reading.answers.tolist(), reading.rows.tolist()
        return {
            (caption, position): Spelt(
                int(words[caption, position]), tuple(answers[n][span]), tuple(rows[n][span])
            )
            for caption, (n, spans) in enumerate(self.spans.items())
            for position, span in spans.items()
        }


def write_lessons(
    settings: SoftTargetsSettings,
    text: DatasetSettings,
    dataset: Path,
    features_folder: Path,
    teacher: Path,
    output: Path,
) -> None:
    note_device("soft_targets")
    features, train = Features(features_folder, [STREAM]), Corpus.read(dataset, "train")
    rules = Vocabulary.read(dataset / "vocabulary.json")
    pupils = dict(zip(HALVES, (half.captions for half in reversed(halves(train))), strict=True))
    pupils[WHOLE] = {video: [] for video in read_json(dataset / "bare.json")}
    lessons: dict[str, _Lesson] = {}
    for name, captions in pupils.items():
        if seen := {video: own for video, own in captions.items() if video in features.videos}:
            lessons |= _lessons(teacher / name, features, seen, settings.written_captions, rules)

    written = {video: lesson.written for video, lesson in sorted(lessons.items()) if lesson.written}
    taught = train.with_more(written)
    vocabulary = rules.rebuilt(taught.sentences(), text.min_count).commonest(text.max_vocabulary)
    arrays = _recommend(taught, lessons, vocabulary, settings)
    soft_targets = SoftTargets(*arrays, teacher=read_json(teacher / "teacher.json"))
    soft_targets.write(output, ModelWritten(written, vocabulary))
    total = sum(map(len, written.values()))
    note(f"soft_targets: the teacher wrote {total:,} captions for {len(written):,} videos")


def _lessons(
    folder: Path,
    features: Features,
    captions: dict[str, list[str]],
    at_least: int,
    rules: Vocabulary,
) -> dict[str, _Lesson]:
    model = read_model(folder, default_device())
    assert isinstance(model, VisionLanguageModel)
    entries = read_videos(model, content_digest(folder), features, captions, at_least)
    return {
        video: _lesson(model, entry, captions[video], rules) for video, entry in entries.items()
    }


def _lesson(
    model: VisionLanguageModel, entry: Path, given: list[str], rules: Vocabulary
) -> _Lesson:
    reading = Reading.read(entry)
    answers = [row[row != PAD].tolist() for row in reading.answers]
    texts = given + [model.text(answer[:-1]) for answer in answers[len(given) :]]
    kept = [n for n, text in enumerate(texts) if n < len(given) or rules.split(text)]
    spans = {n: word_spans(texts[n], answers[n], model.network.text, rules) for n in kept}
    return _Lesson(entry, [texts[n] for n in kept[len(given) :]], spans)


def _recommend(
    taught: Corpus,
    lessons: dict[str, _Lesson],
    vocabulary: Vocabulary,
    settings: SoftTargetsSettings,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The three arrays of `SoftTargets`.

    Row w recommends word w alone. It serves wherever the teacher has nothing to say.
    """
    rows = {video: vocabulary.encode(own) for video, own in taught.captions.items()}
    videos, size = [video for video in rows if video in lessons], len(vocabulary)
    uses = Counter(
        (own.word, own.tokens) for v in videos for own in lessons[v].spelt(rows[v]).values()
    )
    spellings, padding = Spellings(uses, size), [(0, 0), (0, min(settings.top_k, size) - 1)]
    words = [np.pad(np.arange(size, dtype=np.int32)[:, None], padding)]
    shares = [np.pad(np.ones((size, 1), np.float16), padding)]
    numbers = count(size)
    for video in progress(videos, "words", "videos"):
        if not (spelt := lessons[video].spelt(rows[video])):
            continue
        reading = Reading.read(lessons[video].entry)
        probabilities = spellings([*spelt.values()], reading.tokens, reading.log_probs)
        probabilities[:, [START, UNKNOWN]] = 0
        has_advice = probabilities.any(1)
        for place in compress(spelt, has_advice.tolist()):
            rows[video][place] = next(numbers)
        top, top_share = top_shares(probabilities[has_advice].log(), settings)
        words.append(top)
        shares.append(top_share)
    return np.concatenate([*rows.values()]), np.concatenate(words), np.concatenate(shares)
