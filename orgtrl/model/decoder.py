"""The hierarchical decoder. Training, sampling and beam search all run its one `step`."""

from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor, nn

from orgtrl.model.attention import Attention
from orgtrl.model.encoder import Encoding
from orgtrl.model.layout import Layout, Rows
from orgtrl.model.reused import Reused
from orgtrl.model.settings import ModelSettings


class State(NamedTuple):
    """Each is [n, H]."""

    h_attention: Tensor
    c_attention: Tensor
    h_language: Tensor
    c_language: Tensor

    def select(self, rows: Tensor) -> "State":
        return State(*(part.index_select(0, rows) for part in self))


class Focus(NamedTuple):
    frames: Tensor  # [n, L], alpha in Eq. 6
    objects: Tensor | None  # [n, N], beta in Eq. 8


@dataclass
class Memory:
    """All that stays the same from one step to the next, computed once."""

    video_gates: Tensor  # [V, 4H], the part of the attention LSTM's gates that comes from v-bar
    word_gates: Reused
    attention_gates: Reused
    language_gates: Reused
    language_bias: Tensor
    queries: Reused  # U_a, and U_b with it
    frame_keys: Tensor  # [V, L, H]
    weigh: Reused  # sums the frames, and the tracks with them, by alpha
    w_a: Tensor
    object_keys: Reused | None = None
    w_b: Tensor | None = None
    anchors: Tensor | None = None


class Decoder(nn.Module):
    def __init__(self, settings: ModelSettings, vocabulary_size: int, has_objects: bool) -> None:
        super().__init__()
        self.size = size = settings.hidden_size
        self.embedding = nn.Embedding(vocabulary_size, settings.embedding_size)
        self.attention_lstm = nn.LSTMCell(size + settings.embedding_size + size, size)
        self.temporal = Attention(size)
        self.spatial = Attention(size) if has_objects else None
        self.language_lstm = nn.LSTMCell((3 if has_objects else 2) * size, size)
        self.output = nn.Linear(size, vocabulary_size)
        self.dropout = nn.Dropout(settings.dropout)

    def remember(self, encoding: Encoding) -> Memory:
        frames, objects = encoding.frames, encoding.objects
        first, second = self.attention_lstm, self.language_lstm
        widths = [self.size, self.embedding.embedding_dim, self.size]
        of_video, of_word, of_language = first.weight_ih.split(widths, 1)
        attentions = [self.temporal, self.spatial] if self.spatial else [self.temporal]
        values = torch.cat([frames, objects.tracks.flatten(2)], -1) if objects else frames
        memory = Memory(
            video_gates=nn.functional.linear(frames.mean(1), of_video, first.bias_ih + first.bias_hh),
            word_gates=Reused(of_word.contiguous()),
            attention_gates=Reused(torch.cat([of_language, first.weight_hh], 1)),
            language_gates=Reused(torch.cat([second.weight_ih, second.weight_hh], 1)),
            language_bias=(second.bias_ih + second.bias_hh).to(frames.dtype),
            queries=Reused(torch.cat([attention.query.weight for attention in attentions])),
            frame_keys=self.temporal.key(frames),
            weigh=Reused(values.mT),
            w_a=self.temporal.score.weight[0].to(frames.dtype),
        )
        if objects and self.spatial:
            memory.object_keys, memory.anchors = Reused(self.spatial.key.weight), objects.anchors
            memory.w_b = self.spatial.score.weight[0].to(frames.dtype)
        return memory

    def start(self, memory: Memory, rows: int) -> State:
        return State(*[memory.video_gates.new_zeros(rows, self.size)] * 4)

    def read(self, memory: Memory, words: Tensor, videos: Tensor) -> Tensor:
        """The terms of Eq. 5 in v-bar and the previous word, which need no state: [n, 4H]."""
        embedded = self.dropout(self.embedding(words))
        return memory.word_gates(embedded) + memory.video_gates.index_select(0, videos)

    def step(self, memory: Memory, rows: Rows, read: Tensor, state: State) -> tuple[State, Focus]:
        # Eq. 5, the attention LSTM.
        recurrent = memory.attention_gates(torch.cat([state.h_language, state.h_attention], 1))
        h_attention, c_attention = _lstm(read, recurrent, state.c_attention)
        queries = memory.queries(h_attention).split(self.size, 1)

        # Eq. 6, temporal attention. The same weights merge each track into one object u_j.
        alpha = self.temporal(rows.each(memory.frame_keys), queries[0], memory.w_a)
        context, beta = rows.from_grid(memory.weigh(rows.to_grid(alpha))), None

        # Eq. 8, spatial attention.
        if self.spatial and memory.object_keys and memory.anchors is not None:
            context, merged = context.split([self.size, context.shape[1] - self.size], 1)
            objects = merged.reshape(-1, self.size)
            anchors = rows.each(memory.anchors)
            keys = memory.object_keys(objects).view(*anchors.shape, -1)
            beta = self.spatial(keys, queries[1], memory.w_b, anchors)
            local = (beta[..., None] * objects.view(keys.shape)).sum(1, dtype=keys.dtype)
            context = torch.cat([context, local], 1)

        # Eq. 9, the language LSTM.
        gates = memory.language_gates(torch.cat([context, h_attention, state.h_language], 1))
        h_language, c_language = _lstm(gates, memory.language_bias, state.c_language)
        return State(h_attention, c_attention, h_language, c_language), Focus(alpha, beta)

    def forward(self, encoding: Encoding, layout: Layout) -> Tensor:
        """Teacher forcing, and Eq. 10: log P for each node, [nodes, D]."""
        memory = self.remember(encoding)
        reads = self.read(memory, layout.words, layout.videos).split([len(r) for r in layout.steps])
        state, outputs = self.start(memory, len(layout.steps[0])), []
        for rows, parents, read in zip(layout.steps, layout.parents, reads, strict=True):
            state = state if parents is None else state.select(parents)
            state, _ = self.step(memory, rows, read, state)
            outputs.append(state.h_language)
        logits = self.output(self.dropout(torch.cat(outputs)))
        return logits.log_softmax(-1, dtype=self.output.weight.dtype)


def _lstm(gates: Tensor, more_gates: Tensor, cell: Tensor) -> tuple[Tensor, Tensor]:
    """The rest of `nn.LSTMCell`, given the two terms that add up to its gates."""
    if gates.is_cuda:  # one kernel for a dozen
        return torch.ops.aten._thnn_fused_lstm_cell(gates, more_gates.expand_as(gates), cell)[:2]
    keep_new, keep_old, new, show = (gates + more_gates).chunk(4, 1)
    cell = keep_old.sigmoid() * cell + keep_new.sigmoid() * new.tanh()
    return show.sigmoid() * cell.tanh(), cell
