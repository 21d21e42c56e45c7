"""The teacher goes through a video's captions and writes more, noting the tokens that it expects.

This is nearly all of the stage's time, so each video's result is kept in the work cache.
"""

import hashlib
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
import safetensors.numpy
import torch
from torch import Tensor

from orgtrl.datasets.vocabulary import PAD
from orgtrl.features.batches import Features
from orgtrl.generation.search import sample
from orgtrl.models.interface import Inference
from orgtrl.models.vision_language.model import STREAM, VisionLanguageModel
from orgtrl.system.cache import cache_root, read_entry, write_entry
from orgtrl.system.code import code_digest
from orgtrl.system.devices import BatchSize
from orgtrl.system.files import digest_value
from orgtrl.system.progress import progress

_TOP_TOKENS = 128

Prefix = tuple[int, ...]  # a video's place in its batch, and then a caption's tokens so far


@dataclass
class Reading:
    """One video's."""

    answers: np.ndarray  # [captions, T] padded tokens: the given captions, then the written ones
    rows: np.ndarray  # [captions, T] for each token, the row below that tells what was expected
    tokens: np.ndarray  # [rows, k] the likeliest tokens
    log_probs: np.ndarray  # [rows, k]

    @classmethod
    def read(cls, entry: Path) -> Self:
        return cls(**safetensors.numpy.load(read_entry(entry) or b""))


def read_videos(
    model: VisionLanguageModel,
    identity: str,
    features: Features,
    captions: Mapping[str, Sequence[str]],
    at_least: int,
) -> dict[str, Path]:
    """Each video's entry in the cache. One with under `at_least` captions gets the rest written."""
    shared = [identity, code_digest(__name__), os.environ.get("ORGTRL_PRECISION") or "mixed"]
    wanted = {video: max(0, at_least - len(own)) for video, own in captions.items()}
    seeds, entries = {}, {}
    for video, own in captions.items():
        seen = hashlib.sha256(features.arrays([video])[STREAM]["features"].data).hexdigest()
        seeds[video] = int(seen[:15], 16)
        key = digest_value([shared, seen, own, wanted[video]])
        entries[video] = cache_root() / "readings" / key[:32]
    new = [video for video, entry in entries.items() if not read_entry(entry)]

    def read_some(videos: list[str]) -> None:
        recorder = _Recorder(model.inference(features.inputs(videos, model.device)))
        given = [[model.network.answer(text) for text in captions[video]] for video in videos]
        given = [[answer[: model.max_tokens] for answer in own] for own in given]
        recorder.follow(given)
        written = _write(model, recorder, [(wanted[video], seeds[video]) for video in videos])
        for number, video in enumerate(videos):
            reading = recorder.reading(number, given[number] + written[number])
            write_entry(entries[video], safetensors.numpy.save(vars(reading)))
        bar.update(len(videos))

    widest = max(1, at_least, *map(len, captions.values()))
    batch = BatchSize(model.videos_at_once(widest), "video")
    with progress(None, "soft_targets", "videos", total=len(new)) as bar, torch.no_grad():
        list(batch.map(read_some, new))
    return entries


def _write(
    model: VisionLanguageModel, inference: Inference, orders: list[tuple[int, int]]
) -> list[list[list[int]]]:
    """For each video's (count, seed), those of its samples that came to an end."""
    if not (most := max(count for count, _ in orders)):
        return [[] for _ in orders]
    draws = torch.empty(len(orders), most, model.max_tokens + 1)
    for own, (count, seed) in zip(draws, orders, strict=True):
        own.uniform_(generator=torch.Generator().manual_seed(seed))
        own[count:] = own[0]  # a repeat costs nothing
    drawn = sample(inference, draws.to(model.device), model.temperatures[0]).tolist()
    answers = (
        [row[: row.index(inference.end) + 1] for row in own[:count]]
        for own, (count, _) in zip(drawn, orders, strict=True)
    )
    return [[answer for answer in own if model.is_whole(answer[:-1])] for own in answers]


class _Recorder:
    """An `Inference` that remembers the likeliest tokens after each prefix that it is led to."""

    def __init__(self, inference: Inference) -> None:
        self.inference, self.videos, self.device = inference, inference.videos, inference.device
        self.end, self.max_tokens = inference.end, inference.max_tokens
        self.prefixes: list[Prefix] = []  # of the last step's rows
        self.expected: dict[Prefix, tuple[np.ndarray, np.ndarray]] = {}

    def begin(self) -> Tensor:
        return self._record([(video,) for video in range(self.videos)], self.inference.begin())

    def advance(self, parents: Tensor, words: Tensor, slots: Tensor, width: int) -> Tensor:
        steps = zip(parents.tolist(), words.tolist(), strict=True)
        prefixes = [(*self.prefixes[parent], word) for parent, word in steps]
        return self._record(prefixes, self.inference.advance(parents, words, slots, width))

    def _record(self, prefixes: list[Prefix], log_probs: Tensor) -> Tensor:
        values, tokens = log_probs.topk(min(_TOP_TOKENS, log_probs.shape[1]))
        found = zip(tokens.int().cpu().numpy(), values.half().cpu().numpy(), strict=True)
        self.expected.update(zip(prefixes, found, strict=True))
        self.prefixes = prefixes
        return log_probs

    def follow(self, answers: list[list[list[int]]]) -> None:
        """Go through each video's answers, a token of each at a time."""
        paths = [(video, *answer[:-1]) for video, own in enumerate(answers) for answer in own]
        self.begin()
        for length in range(2, max(map(len, paths), default=0) + 1):
            rows = {prefix: row for row, prefix in enumerate(self.prefixes)}
            longer = sorted({path[:length] for path in paths if len(path) >= length})
            width = len(longer)
            steps = [(rows[p[:-1]], p[-1], p[0] * width + n) for n, p in enumerate(longer)]
            parents, words, slots = torch.tensor(steps, device=self.device).T.contiguous()
            self.advance(parents, words, slots, width)

    def reading(self, video: int, answers: list[list[int]]) -> Reading:
        numbers: dict[Prefix, int] = {(video,): 0}
        padded, rows = np.full((2, len(answers), self.max_tokens), PAD, np.int32)
        for number, answer in enumerate(answers):
            prefixes = [(video, *answer[:length]) for length in range(len(answer))]
            padded[number, : len(answer)] = answer
            rows[number, : len(answer)] = [numbers.setdefault(p, len(numbers)) for p in prefixes]
        tokens, log_probs = zip(*map(self.expected.__getitem__, numbers), strict=True)
        return Reading(padded, rows, np.stack(tokens), np.stack(log_probs))
