"""Choosing the caption with the highest expected CIDEr (minimum Bayes risk decoding).

The references that a caption will meet are unknown, so two sets stand in for them: the model's own
samples, and the captions of the most similar training videos.
"""

import numpy as np
from torch import Tensor
from torch.nn import functional as F

from orgtrl.cider import References, WordIds, without_end
from orgtrl.decoding.endings import Endings
from orgtrl.decoding.settings import PredictSettings
from orgtrl.saved_model import Neighbours
from orgtrl.vocabulary import PAD, Vocabulary

# Judged by features, so that it holds under any file name, and after extraction on other hardware.
_SAME_VIDEO = 0.995


def video_vectors(frames: Tensor) -> Tensor:
    return frames.float().mean(1).cpu()


class Consensus:
    def __init__(self, training: Neighbours, words: Vocabulary, settings: PredictSettings) -> None:
        self.settings = settings
        self.references = References(training.captions, WordIds(words))
        self.endings = Endings(self.references.tokens)
        vectors = training.vectors.float()
        self.mean, deviation = vectors.mean(0), vectors.std(0, correction=0)
        self.deviation = deviation.clamp(min=0.1 * float(deviation.mean()) + 1e-6)
        self.vectors = self._unit(vectors)

    def _unit(self, vectors: Tensor) -> Tensor:
        return F.normalize((vectors - self.mean) / self.deviation, dim=-1)

    def nearest(self, vector: Tensor) -> np.ndarray:
        """The most similar training videos, never the video itself."""
        similarity = (self.vectors @ self._unit(vector)).numpy()
        order = np.argsort(-similarity, kind="stable")
        return order[similarity[order] < _SAME_VIDEO][: self.settings.neighbours]

    def rank(
        self, vector: Tensor, candidates: np.ndarray, samples: np.ndarray
    ) -> list[tuple[np.ndarray, float]]:
        """One video's distinct candidates with their expected CIDEr, best first."""
        candidates = np.unique(candidates, axis=0)
        candidates = candidates[candidates[:, 0] != PAD]
        dangles = self.endings.dangle(candidates)
        candidates = candidates if dangles.all() else candidates[~dangles]

        captions, owners = self.references.of(self.nearest(vector))
        own = without_end(samples if len(samples) else candidates)
        share = (self.settings.neighbour_weight if len(samples) else 1) if len(captions) else 0
        scores = (1 - share) * self._expected(candidates, own, np.ones(len(own)))
        if share:  # each video counts the same, however many captions it has
            scores += share * self._expected(candidates, captions, 1 / np.bincount(owners)[owners])
        return [(candidates[n], 100 * scores[n]) for n in np.argsort(-scores, kind="stable")]

    def _expected(
        self, candidates: np.ndarray, against: np.ndarray, weights: np.ndarray
    ) -> np.ndarray:
        ours, theirs = (np.zeros(len(side), int) for side in (candidates, against))
        shares = weights / weights.sum()
        return self.references.cider.score(without_end(candidates), ours, against, theirs, shares)
