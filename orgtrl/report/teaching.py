"""What the teacher recommends: the paper's Table 1 and Figure 1."""

from typing import Any

import numpy as np

from orgtrl.datasets.corpus import Corpus
from orgtrl.datasets.vocabulary import END, PAD, SPECIALS, Vocabulary
from orgtrl.report.charts import line_chart
from orgtrl.training.soft_targets import SoftTargets

_CAPTIONS, _SHOWN_WORDS, _COMMONEST = 3, 8, 50


def teaching(
    soft: SoftTargets, vocabulary: Vocabulary, train: Corpus, written: dict[str, list[str]]
) -> dict[str, Any]:
    taught = train.with_more(written)
    captions = taught.sentences()
    is_written = [
        number >= len(train.captions.get(video, ()))
        for video, own in taught.captions.items()
        for number in range(len(own))
    ]
    picks = np.unique(np.linspace(0, len(captions) - 1, _CAPTIONS).astype(int))
    tokens = vocabulary.encode(captions)
    examples = [
        (_along(soft, vocabulary, tokens[n], soft.prefixes[n]), is_written[n]) for n in picks
    ]

    # A word counts once as a hard target, and by its probability wherever it is recommended.
    hard = np.bincount(tokens[tokens > END], minlength=len(vocabulary))[len(SPECIALS) :]
    uses = np.bincount(soft.prefixes[soft.prefixes != PAD], minlength=len(soft.words))
    columns = zip(soft.words.T, soft.probabilities.T, strict=True)
    recommended = sum(np.bincount(words, uses * q, len(vocabulary)) for words, q in columns)
    both = hard + np.asarray(recommended)[len(SPECIALS) :]
    bands = np.unique(np.geomspace(1, len(hard) + 1, 60).astype(int)) - 1
    series = {
        name: (np.add.reduceat(counts, bands[:-1]) / np.diff(bands)).tolist()
        for name, counts in (("in the captions", hard), ("with recommendations", both))
    }
    commonest = zip(vocabulary.words[len(SPECIALS) :][:_COMMONEST], hard, both, strict=False)
    return {
        **soft.teacher,
        "examples": examples,
        "written": sum(is_written),
        "commonest": [(word, int(alone), int(helped)) for word, alone, helped in commonest],
        "tail": line_chart(
            "Weight of each word as a target", "rank", bands[:-1] + 1, series, log=True
        ),
    }


def _along(
    soft: SoftTargets, vocabulary: Vocabulary, tokens: np.ndarray, rows: np.ndarray
) -> list[Any]:
    """For each word of a caption: the word, and the teacher's top words for its place."""
    words = vocabulary.words
    return [
        (
            words[token],
            [
                (words[w], float(q))
                for w, q in zip(soft.words[row], soft.probabilities[row], strict=True)
            ][:_SHOWN_WORDS],
        )
        for token, row in zip(tokens, rows, strict=True)
        if token > END
    ]
