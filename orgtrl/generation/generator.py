"""A saved model's way of writing captions, for the pipeline and `orgtrl caption` alike."""

from collections import Counter
from dataclasses import dataclass

import torch
from torch import Tensor

from orgtrl.datasets.vocabulary import PAD
from orgtrl.generation.consensus import Consensus
from orgtrl.generation.search import beam_search, sample
from orgtrl.generation.settings import PredictSettings
from orgtrl.generation.similar_videos import video_vectors
from orgtrl.models.interface import CaptionModel, Inference, Inputs
from orgtrl.system.devices import BatchSize
from orgtrl.system.settings import parse

Tokens = tuple[int, ...]  # a caption's, without its end


@dataclass(frozen=True)
class Candidate:
    text: str
    score: float  # log-probability; with consensus decoding, expected CIDEr
    tokens: Tokens


class Generator:
    def __init__(self, model: CaptionModel) -> None:
        self.model, self.device = model, model.device
        self.settings = settings = parse(PredictSettings, model.decoding, "predict")
        videos = model.videos_at_once(max(settings.beam_size, settings.samples))
        self._batch = BatchSize(videos, "video")
        uses_consensus = settings.samples or model.training_videos
        self.consensus = Consensus(model, settings) if uses_consensus else None

    @property
    def batch(self) -> int:
        """How many videos it is best given at once."""
        return self._batch.size

    @torch.no_grad()
    def __call__(self, inputs: Inputs, n_best: int = 1) -> list[list[Candidate]]:
        """For each video, up to `n_best` captions, best first."""

        def caption(videos: range) -> list[list[Candidate]]:
            own = {name: value[videos.start : videos.stop] for name, value in inputs.items()}
            return self._by_consensus(own, n_best) if self.consensus else self._by_beam(own, n_best)

        videos = range(len(next(iter(inputs.values()))))
        return [video for batch in self._batch.map(caption, videos) for video in batch]

    def _by_beam(self, inputs: Inputs, n_best: int) -> list[list[Candidate]]:
        inference, settings = self.model.inference(inputs), self.settings
        tokens, scores = beam_search(inference, settings.beam_size, n_best, settings.length_penalty)
        return [
            [Candidate(self.model.text(row), x, row) for row, x in zip(rows, own, strict=False)]
            for rows, own in zip(_captions(tokens, inference), scores.tolist(), strict=True)
        ]

    def _by_consensus(self, inputs: Inputs, n_best: int) -> list[list[Candidate]]:
        assert self.consensus
        inference, settings = self.model.inference(inputs), self.settings
        nothing: list[list[Tokens]] = [[]] * inference.videos
        beams = drawn = voters = nothing
        if width := settings.beam_size:
            found, _ = beam_search(inference, width, width, settings.length_penalty)
            beams = _captions(found, inference)
        if settings.samples:
            # Every video gets the same draws, so its caption depends on nothing but its features.
            shape = (len(self.model.temperatures), 1, settings.samples, inference.max_tokens + 1)
            draws = torch.rand(shape, generator=torch.Generator().manual_seed(0)).to(self.device)
            draws = draws.expand(-1, inference.videos, -1, -1)
            sets = zip(draws, self.model.temperatures, strict=True)
            samples = [_captions(sample(inference, *each), inference) for each in sets]
            drawn, voters = samples[0], samples[-1]
        vectors = video_vectors(inputs) if self.model.training_videos else [None] * len(beams)

        results = []
        for beam, own, votes, vector in zip(beams, drawn, voters, vectors, strict=True):
            texts = {tokens: self.model.text(tokens) for tokens in sorted({*beam, *own, *votes})}
            options = {texts[tokens]: tokens for tokens in sorted({*beam, *own})}
            whole = [text for text, tokens in options.items() if self.model.is_whole(tokens)]
            candidates = whole or list(options)
            ranked = self.consensus.rank(candidates, Counter(map(texts.get, votes)), vector)  # type: ignore[arg-type]
            best = ((candidates[number], score) for number, score in ranked[:n_best])
            results.append([Candidate(text, score, options[text]) for text, score in best])
        return results


def _captions(tokens: Tensor, inference: Inference) -> list[list[Tokens]]:
    """Each video's rows of `tokens` [V, S, T], less those that are only padding."""
    return [
        [tuple(row[: row.index(inference.end)]) for row in video if row[0] != PAD]
        for video in tokens.tolist()
    ]
