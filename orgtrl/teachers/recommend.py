"""The `soft_targets` stage: Eq. 12 and 14, for every word of every training caption."""

import math
from pathlib import Path

import numpy as np
import torch

from orgtrl.datasets.corpus import Corpus
from orgtrl.datasets.vocabulary import END, START, UNKNOWN, Vocabulary
from orgtrl.system.devices import BatchSize, default_device, fast_dtype, note_device
from orgtrl.system.files import read_json
from orgtrl.system.progress import progress
from orgtrl.teachers.network import Teacher, packed_batch
from orgtrl.teachers.packing import Packed
from orgtrl.teachers.settings import SoftTargetsSettings
from orgtrl.teachers.smoothing import top_shares
from orgtrl.training.soft_targets import SoftTargets

_CPU_PLACES, _GPU_PLACES = 1536, 16_384  # in a batch


def recommend(
    teacher: Teacher, tokens: np.ndarray, settings: SoftTargetsSettings, device: torch.device
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The three arrays of `SoftTargets`."""
    captions, copies = np.unique(tokens, axis=0, return_inverse=True)
    packed = teacher.pack(captions)
    answers, (words, shares) = packed.answers, top_words(teacher, packed, settings, device)
    if teacher.context == "both":
        # Every end shares one row, with an average row's weight so as not to favour stopping.
        answers = np.where(captions == END, len(words), answers)
        words, shares = np.pad(words, [(0, 1), (0, 0)]), np.pad(shares, [(0, 1), (0, 0)])
        words[-1, 0], shares[-1, 0] = END, shares.sum(dtype=float) / max(1, len(shares) - 1)
    return answers.astype(np.int32)[copies], words, shares


@torch.no_grad()
def top_words(
    teacher: Teacher, packed: Packed, settings: SoftTargetsSettings, device: torch.device
) -> tuple[np.ndarray, np.ndarray]:
    """Each answer's words and probabilities. The teacher is left in 16 bits, where that is fast."""
    rows, width = packed.words.shape
    places = _GPU_PLACES if device.type == "cuda" else _CPU_PLACES
    batch = BatchSize(max(1, places // width), "row of captions")
    # None of these is a word to recommend, and a blank is never the end.
    barred = [START, UNKNOWN, END] if teacher.context == "both" else [START, UNKNOWN]
    teacher.to(device, fast_dtype(device, training=False)).eval()
    if device.type == "cpu":  # on such short rows, the fused kernel takes twice as long
        teacher.model.set_attn_implementation("eager")

    def answer(some: range) -> tuple[np.ndarray, np.ndarray]:
        logits = teacher(packed_batch(packed, device, some))
        logits[:, barred] = -math.inf
        found = top_shares(logits, settings)
        bar.update(len(some))
        return found

    with progress(None, "soft_targets", "rows", total=rows) as bar:
        words, shares = map(np.concatenate, zip(*batch.map(answer, range(rows)), strict=True))
    return words, shares


def write_soft_targets(
    settings: SoftTargetsSettings, dataset: Path, teacher_folder: Path, output: Path
) -> None:
    vocabulary = Vocabulary.read(dataset / "vocabulary.json")
    tokens = vocabulary.encode(Corpus.read(dataset, "train").sentences())
    note_device("soft_targets")
    arrays = recommend(Teacher.read(teacher_folder), tokens, settings, default_device())
    SoftTargets(*arrays, teacher=read_json(teacher_folder / "teacher.json")).write(output)
