"""A set's scores from its videos' statistics, and bootstrap intervals over videos.

BLEU and METEOR are not means of per-video scores: each is a function of summed counts. Keeping the
counts lets a bootstrap resample the very score that is reported.
"""

from collections.abc import Callable, Mapping

import numpy as np

METRICS = {"bleu4": "BLEU-4", "meteor": "METEOR", "rouge_l": "ROUGE-L", "cider": "CIDEr"}
RESAMPLES = 2000
Statistics = Mapping[str, np.ndarray]  # for each metric, [videos, counts]


def _bleu(sums: np.ndarray) -> np.ndarray:
    """Columns: caption length, closest reference length, 4 n-gram totals, 4 n-gram matches."""
    tiny, small = 1e-15, 1e-9  # pycocoevalcap's guards against zero
    precision = ((sums[:, 6:] + tiny) / (sums[:, 2:6] + small)).prod(1) ** 0.25
    ratio = (sums[:, 0] + tiny) / (sums[:, 1] + small)
    return precision * np.exp(np.minimum(0, 1 - 1 / ratio))


def _meteor(sums: np.ndarray) -> np.ndarray:
    """METEOR 1.5 for English (Denkowski and Lavie, 2014). Pairs of columns are (ours, theirs).

    Columns: lengths, function words, then content and function matches for each of the four
    matchers, then chunks, and matched words.
    """
    alpha, beta, gamma, delta = 0.85, 0.2, 0.6, 0.75
    matchers, kinds = np.array([1, 0.6, 0.8, 0.6]), np.array([delta, 1 - delta])
    matches = np.einsum("smkp,m,k->sp", sums[:, 4:20].reshape(-1, 4, 2, 2), matchers, kinds)
    lengths = delta * (sums[:, :2] - sums[:, 2:4]) + (1 - delta) * sums[:, 2:4]
    with np.errstate(divide="ignore", invalid="ignore"):
        precision, recall = (matches / lengths).T
        mean = precision * recall / (alpha * precision + (1 - alpha) * recall)
        fragmentation = sums[:, 20] / sums[:, 21:23].mean(1)
    return np.nan_to_num(mean * (1 - gamma * fragmentation**beta))


def meteor_counts(raw: np.ndarray) -> np.ndarray:
    """A caption that matches a reference whole adds no chunk to the total."""
    whole = (raw[:, 21:23] == raw[:, :2]).all(1) & (raw[:, 20] == 1)
    return np.column_stack([raw[:, :20], np.where(whole, 0, raw[:, 20]), raw[:, 21:]])


_FROM_SUMS: dict[str, Callable[[np.ndarray], np.ndarray]] = {"bleu4": _bleu, "meteor": _meteor}


def weighted_score(metric: str, counts: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The score x100 for each row of `weights` [sets, videos]: how often each video is in a set."""
    sums = weights @ counts
    return 100 * (_FROM_SUMS[metric](sums) if metric in _FROM_SUMS else sums[:, 0] / weights.sum(1))


def score(metric: str, counts: np.ndarray) -> float:
    return float(weighted_score(metric, counts, np.ones((1, len(counts))))[0])


def resampled(metric: str, counts: np.ndarray) -> np.ndarray:
    """The score of each resample. Equally many videos get the same resamples, so runs pair up."""
    rng, videos, block = np.random.default_rng(0), len(counts), 100
    draws = (rng.integers(videos, size=(block, videos)) for _ in range(RESAMPLES // block))
    weights = (np.stack([np.bincount(row, minlength=videos) for row in draw]) for draw in draws)
    return np.concatenate([weighted_score(metric, counts, w.astype(float)) for w in weights])


def interval(values: np.ndarray) -> tuple[float, float]:
    """The central 95%."""
    low, high = np.percentile(values, [2.5, 97.5])
    return float(low), float(high)
