"""The encoder and the decoder as one network."""

from torch import Tensor, nn

from orgtrl.model.decoder import Decoder
from orgtrl.model.encoder import Encoder, Inputs
from orgtrl.model.layout import Layout
from orgtrl.model.settings import ModelSettings


class CaptionNetwork(nn.Module):
    def __init__(
        self, settings: ModelSettings, vocabulary_size: int, frame_size: int, object_size: int
    ) -> None:
        """An `object_size` of 0 gives the paper's baseline, which has no object encoder."""
        super().__init__()
        self.settings = settings
        self.sizes = {"frame_size": frame_size, "object_size": object_size}
        self.encoder = Encoder(settings, frame_size, object_size)
        self.decoder = Decoder(settings, vocabulary_size, bool(object_size))

    def forward(self, inputs: Inputs, tokens: Tensor) -> tuple[Tensor, Tensor]:
        """For tokens [V, S, T]: log P [nodes, D], and the node that predicts each token."""
        layout = Layout.of(tokens)
        return self.decoder(self.encoder(inputs), layout), layout.nodes
