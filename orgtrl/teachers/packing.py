"""Captions packed into rows of equal width, so that a transformer spends nothing on padding.

For a teacher that sees earlier words, captions form a tree, and each distinct prefix is one place.
For one that sees both sides, each caption is there several times, with other words left blank.
"""

from dataclasses import dataclass

import numpy as np

from orgtrl.datasets.prefixes import number_prefixes
from orgtrl.datasets.vocabulary import END, PAD, START

BLANK = -2
PASSES = 5  # each leaves every fifth word blank, near the share that BERT was pretrained on
_ROW_WIDTH = 96  # wider rows repeat fewer ancestors, and pay more for attention


@dataclass(frozen=True)
class Packed:
    """A place is seen by those whose numbers lie from its own number to its `last_seer`."""

    words: np.ndarray  # [rows, width]
    depths: np.ndarray  # [rows, width] each word's position in its sentence
    numbers: np.ndarray  # [rows, width] PAD for padding
    last_seer: np.ndarray  # [rows, width]
    places: np.ndarray  # [answers] where in the flattened rows the teacher answers, rising
    answers: np.ndarray  # [captions, T] which answer is for each word; PAD for none


def pack_prefixes(tokens: np.ndarray) -> Packed:
    numbers = number_prefixes(tokens)
    real, count = numbers != PAD, numbers.max() + 1
    words, depths, last_extension = np.zeros((3, count + 1), np.int32)  # the extra is for padding
    words[numbers[real]] = np.column_stack([np.full(len(tokens), START), tokens[:, :-1]])[real]
    captions, depths[numbers[real]] = np.nonzero(real)
    np.maximum.at(last_extension, numbers[real], numbers.max(1)[captions].astype(np.int32))
    last_extension[PAD] = PAD
    caption_with = np.empty(count, np.int64)
    caption_with[numbers[real]] = captions

    # A row is a run of the depth-first order, after the ancestors of the run's first prefix.
    width = _width(depths.max() + 1)
    rows: list[np.ndarray] = []
    places, start = [], 0
    while start < count:
        ancestors = numbers[caption_with[start], : depths[start]]
        run = np.arange(start, min(count, start + width - len(ancestors)))
        places.append(len(rows) * width + len(ancestors) + np.arange(len(run)))
        rows.append(np.r_[ancestors, run, np.full(width - len(ancestors) - len(run), PAD)])
        start += len(run)
    table = np.stack(rows)
    return Packed(
        words[table], depths[table], table, last_extension[table], np.concatenate(places), numbers
    )


def pack_blanks(tokens: np.ndarray, firsts: np.ndarray | None = None) -> Packed:
    """Every pass over each caption, or only the pass whose first blank is at its `firsts`.

    The end gets no answer: a teacher that sees the whole caption knows where it ends.
    """
    captions = np.arange(len(tokens))
    if firsts is None:
        captions, firsts = np.nonzero(np.arange(PASSES) < pass_counts(tokens)[:, None])
    lengths = 1 + (tokens != PAD).sum(1)[captions]
    width, starts, end = _width(lengths.max()), [], 0
    for length in lengths.tolist():
        starts.append(end if end % width + length <= width else end + -end % width)
        end = starts[-1] + length

    passes = np.arange(len(lengths), dtype=np.int32).repeat(lengths)
    depth = np.arange(len(passes)) - (np.cumsum(lengths) - lengths)[passes]
    word = np.where(depth > 0, tokens[captions[passes], depth - 1], START)
    is_blank = (word > END) & ((depth - 1) % PASSES == firsts[passes])
    places = np.array(starts)[passes] + depth
    words, depths, numbers = np.zeros((3, end + -end % width), np.int32)
    numbers[:] = PAD
    words[places], depths[places], numbers[places] = np.where(is_blank, BLANK, word), depth, passes
    answers = np.full(tokens.shape, PAD)
    answers[captions[passes[is_blank]], depth[is_blank] - 1] = np.arange(is_blank.sum())
    grids = (values.reshape(-1, width) for values in (words, depths, numbers))
    word_grid, depth_grid, pass_grid = grids
    return Packed(word_grid, depth_grid, pass_grid, pass_grid, places[is_blank], answers)


def pass_counts(tokens: np.ndarray) -> np.ndarray:
    return np.clip((tokens > END).sum(1), 1, PASSES)


def _width(longest: int) -> int:
    return max(_ROW_WIDTH, 2 * int(longest))
