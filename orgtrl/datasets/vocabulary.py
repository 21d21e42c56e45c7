"""The words that a model knows, and the text rules that it was trained with."""

from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Literal, Self

import numpy as np

from orgtrl.datasets.spelling import Spelling
from orgtrl.datasets.text import folded, join_words, split_words, written_words
from orgtrl.system.files import read_json, write_json

SPECIALS = ("<start>", "<end>", "<unk>")
START, END, UNKNOWN = range(3)
PAD = -1


class Vocabulary:
    """With a `spelling`, it writes as its captions were written. Without, by the paper's rules."""

    def __init__(
        self,
        words: Sequence[str],
        max_words: int,
        keep_punctuation: bool,
        spelling: Spelling | None = None,
    ) -> None:
        self.words = list(words)
        self.max_words = max_words
        self.keep_punctuation = keep_punctuation
        self.ids = {word: number for number, word in enumerate(self.words)}
        self.spelling = spelling and spelling.of(self.ids)

    @classmethod
    def build(
        cls,
        captions: Sequence[str],
        min_count: int,
        max_words: int,
        keep_punctuation: bool,
        as_written: bool = False,
    ) -> Self:
        """The words seen `min_count` times, commonest first, whatever the order of the captions."""
        spelling = Spelling.learn(captions) if as_written else None
        split = cls(SPECIALS, max_words, keep_punctuation, spelling).split
        counts = Counter(word for text in captions for word in split(text)[:max_words])
        kept = sorted((-count, word) for word, count in counts.items() if count >= min_count)
        return cls([*SPECIALS, *(word for _, word in kept)], max_words, keep_punctuation, spelling)

    @classmethod
    def read(cls, path: Path) -> Self:
        values = read_json(path)
        spelling = Spelling(**values.pop("spelling")) if "spelling" in values else None
        return cls(**values, spelling=spelling)

    def write(self, path: Path) -> None:
        rules = {"max_words": self.max_words, "keep_punctuation": self.keep_punctuation}
        spelling = {"spelling": vars(self.spelling)} if self.spelling else {}
        write_json(path, {**rules, "words": self.words, **spelling})

    def rebuilt(self, captions: Sequence[str], min_count: int) -> Self:
        """From other captions, by the same text rules."""
        as_written = self.spelling is not None
        return self.build(captions, min_count, self.max_words, self.keep_punctuation, as_written)

    def commonest(self, count: int | Literal["all"]) -> Self:
        words = self.words if count == "all" else self.words[: len(SPECIALS) + count]
        return type(self)(words, self.max_words, self.keep_punctuation, self.spelling)

    def __len__(self) -> int:
        return len(self.words)

    def split(self, caption: str) -> list[str]:
        if self.spelling:
            return list(map(folded, written_words(caption, self.keep_punctuation)))
        return split_words(caption, self.keep_punctuation)

    def encode(self, captions: Sequence[str]) -> np.ndarray:
        """[captions, max_words + 1] words to predict, padded.

        A truncated caption gets no END, which would teach the model to stop in mid-sentence.
        """
        tokens = np.full((len(captions), self.max_words + 1), PAD, np.int32)
        for row, caption in zip(tokens, captions, strict=True):
            ids = [self.ids.get(word, UNKNOWN) for word in self.split(caption)]
            ids = [*ids, END] if len(ids) <= self.max_words else ids[: self.max_words]
            row[: len(ids)] = ids
        return tokens

    def decode(self, tokens: Iterable[int]) -> str:
        words = [self.words[token] for token in tokens if token > END]
        return self.spelling.write(words) if self.spelling else join_words(words)
