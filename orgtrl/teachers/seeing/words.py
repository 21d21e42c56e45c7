"""From the teacher's tokens to the student's words.

How each word is spelt in tokens is learnt from the captions, so capitals, spaces and dropped
punctuation need no rules, in any language.
"""

from collections import Counter
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from orgtrl.datasets.vocabulary import Vocabulary

_TOKEN_BITS = 32

Tokens = tuple[int, ...]


class Spelt(NamedTuple):
    """One word of one caption."""

    word: int
    tokens: Tokens
    rows: Tokens  # for each token, the row that tells what the teacher expected in its place


def word_spans(
    caption: str, answer: list[int], spell: Callable[[Sequence[int]], str], rules: Vocabulary
) -> dict[int, slice]:
    """The tokens of each of the caption's words, by its position, and of its end.

    Words that share a token, as Chinese characters may, have none.
    """
    words = rules.split(caption)
    starts = {len(words) + 1: len(answer)}
    for place in reversed(range(len(answer))):
        said = rules.split(spell(answer[:place]))
        if said == words[: len(said)]:
            starts[len(said)] = place
    positions = range(min(len(words) + 1, rules.max_words + (len(words) <= rules.max_words)))
    return {n: slice(starts[n], starts[n + 1]) for n in positions if {n, n + 1} <= starts.keys()}


class Spellings:
    """The tree of the words' tokens. A branch is a node of it and one more token."""

    def __init__(self, uses: Counter[tuple[int, Tokens]], vocabulary_size: int) -> None:
        self.nodes: dict[Tokens, int] = {}
        counts: Counter[tuple[int, int]] = Counter()
        for (word, tokens), count in sorted(uses.items()):
            for depth, token in enumerate(tokens):
                node = self.nodes.setdefault(tokens[:depth], len(self.nodes))
                counts[node << _TOKEN_BITS | token, word] += count
        branches, self.words = torch.tensor([*counts], dtype=torch.long).view(-1, 2).T
        self.branches, self.columns = branches.unique(return_inverse=True)
        weights = torch.tensor([*counts.values()], dtype=torch.float32)
        self.shares = weights / torch.bincount(self.columns, weights)[self.columns]
        self.vocabulary_size = vocabulary_size

    def __call__(self, spelt: list[Spelt], tokens: np.ndarray, log_probs: np.ndarray) -> Tensor:
        """P of every word in the place of each of `spelt`, [n, D], from the rows' top tokens.

        The true word gets the product of its tokens' probabilities. What branches off on the way
        goes to the words on that branch, by how common each is.
        """
        steps = [
            (number, self.nodes[own.tokens[:depth]], token, row)
            for number, own in enumerate(spelt)
            for depth, (token, row) in enumerate(zip(own.tokens, own.rows, strict=True))
        ]
        owners, nodes, true_tokens, rows = torch.tensor(steps).T
        options = torch.from_numpy(tokens)[rows].long()
        expected = torch.from_numpy(log_probs)[rows].float().exp()
        is_true = options == true_tokens[:, None]
        chances = (expected * is_true).sum(1).tolist()
        reached, of_true = [], [1.0] * len(spelt)
        for number, chance in zip(owners.tolist(), chances, strict=True):
            reached.append(of_true[number])
            of_true[number] *= chance

        branches = nodes[:, None] << _TOKEN_BITS | options
        columns = torch.searchsorted(self.branches, branches).clamp(max=len(self.branches) - 1)
        leaves = (self.branches[columns] == branches) & ~is_true
        of_branches = torch.zeros(len(spelt), len(self.branches))
        lost = torch.tensor(reached)[:, None] * expected * leaves
        of_branches.index_put_((owners[:, None], columns), lost, accumulate=True)
        of_words = torch.zeros(len(spelt), self.vocabulary_size)
        of_words[range(len(spelt)), [own.word for own in spelt]] = torch.tensor(of_true)
        return of_words.index_add_(1, self.words, of_branches[:, self.columns] * self.shares)
