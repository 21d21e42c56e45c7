"""Validation CIDEr, which chooses the epoch to keep."""

import numpy as np
import torch

from orgtrl.cider import References, WordIds, without_end
from orgtrl.corpus import Corpus
from orgtrl.decoding.search import beam_search
from orgtrl.features import Features
from orgtrl.model.network import CaptionNetwork
from orgtrl.vocabulary import Vocabulary

_BATCH = 256


class Validation:
    """It decodes greedily, so that `predict.beam_size` has no bearing on training."""

    def __init__(self, features: Features, train: Corpus, val: Corpus, words: Vocabulary) -> None:
        self.features, self.max_words = features, words.max_words
        self.videos = features.videos_of(val)
        captions = [val.captions[video] for video in self.videos]
        if len(captions) == 1:  # one video has no document frequencies, and would always score 0
            captions += train.captions.values()
        self.references = References(captions, WordIds(words))

    def __call__(self, network: CaptionNetwork, device: torch.device) -> dict[str, float]:
        total = 0.0
        for start in range(0, len(self.videos), _BATCH):
            videos = self.videos[start : start + _BATCH]
            tokens, _ = beam_search(
                network, self.features.inputs(videos, device), self.max_words, 1
            )
            rows = start + np.arange(len(videos))
            total += self.references.score(without_end(tokens.cpu().numpy()), rows).sum()
        return {"val_cider": float(100 * total / len(self.videos))}
