"""What an image-text model thinks of each word, as a term of the word's logit. Not in the paper.

A word that few training videos show is hard to tie to their features. An image-text model has tied
it already: the cosine of the word's embedding and the video's says how well it fits.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional as F


class WordPrior(nn.Module):
    words: Tensor  # [D, dim] in the space of the appearance features; zero for a word without one
    usual: Tensor  # [D] each word's mean fit over training videos

    def __init__(self, vocabulary_size: int, appearance_size: int) -> None:
        super().__init__()
        self.register_buffer("words", torch.zeros(vocabulary_size, appearance_size))
        self.register_buffer("usual", torch.zeros(vocabulary_size))

    def fit(self, embeddings: Tensor, frames: Tensor) -> None:
        """Scale the embeddings so that, over training videos, a fit has mean 0 and deviation 1."""
        known, unit = embeddings.any(1), F.normalize(embeddings, dim=1)
        self.words[known] = unit[known] - unit[known].mean(0)
        fits = self(frames)
        deviation = fits[:, known].std(0, correction=0).mean().clamp(min=1e-3)
        self.words /= deviation
        self.usual.copy_(fits.mean(0) / deviation)

    def forward(self, frames: Tensor) -> Tensor:
        """frames [V, L, dim], which begin with appearance, to each word's fit [V, D]."""
        with torch.autocast(frames.device.type, enabled=False):  # the cosines differ only slightly
            video = frames[..., : self.words.shape[1]].to(self.words.dtype).mean(1)
            return F.normalize(video, dim=1) @ self.words.T - self.usual
