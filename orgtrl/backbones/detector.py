"""What object detectors share: their input size, and the choice of a keyframe's objects.

Shapes: B frames, M detections, N objects, R proposals, C classes.
"""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn import functional as F
from torchvision.ops import batched_nms, clip_boxes_to_image

from orgtrl.backbones.base import Backbone, Outputs, resized
from orgtrl.backbones.settings import ObjectsSettings
from orgtrl.video.sampling import Sampling

_LONG_TO_SHORT = 1333 / 800
_SAME_BOX_IOU = 0.9
_CLASS_NMS_IOU = 0.5
_CANDIDATES = 500


class Detector(Backbone):
    gpu_batch, cpu_batch = 28, 1

    def __init__(
        self,
        settings: ObjectsSettings,
        mean: Sequence[float] = (0.485, 0.456, 0.406),
        std: Sequence[float] = (0.229, 0.224, 0.225),
        scale: float = 255,
    ) -> None:
        super().__init__(mean, std, scale)
        self.count = settings.count
        self.short_side = settings.short_side
        self.sampling = Sampling(short_side=settings.short_side)

    def resize(self, pixels: Tensor) -> Tensor:
        sides = pixels.shape[-2:]
        scale = self.short_side * min(1 / min(sides), _LONG_TO_SHORT / max(sides))
        return resized(pixels, [int(side * scale + 0.5) for side in sides])

    def precision(self, device: torch.device) -> torch.dtype:
        # bfloat16 has too few digits: it changes which objects score highest.
        dtype = super().precision(device)
        return torch.float32 if dtype == torch.bfloat16 else dtype

    def choose(self, scores: Tensor, boxes: Tensor, owners: Tensor, features: Tensor) -> Outputs:
        """The N highest scores of any class, with no threshold, and no box or feature twice.

        scores [B, M], negative for padding; boxes [B, M, 4], as shares of the frame;
        owners [B, M], each detection's row of features [B, R, dim].
        """
        frames = torch.arange(len(scores), device=scores.device)
        picks, present = [], []
        for _ in range(self.count):
            score, best = scores.max(1)
            same_box = _overlap(boxes, boxes[frames, best, None]) > _SAME_BOX_IOU
            scores = scores.masked_fill(same_box | (owners == owners[frames, best, None]), -1)
            picks.append(best)
            present.append(score >= 0)
        chosen, mask = (frames[:, None], torch.stack(picks, 1)), torch.stack(present, 1)
        return {
            "features": features[frames[:, None], owners[chosen]] * mask[..., None],
            "boxes": boxes[chosen] * mask[..., None],
            "mask": mask,
        }

    def choose_proposals(
        self,
        scores: Sequence[Tensor],
        boxes: Sequence[Tensor],
        features: Sequence[Tensor],
        size: tuple[int, int],
    ) -> Outputs:
        """Faster R-CNN's own per-class suppression, and then `choose`.

        For each frame: scores [R, C] without the background, boxes [R, C, 4] in pixels of `size`,
        and features [R, dim].
        """
        kept_scores, kept_boxes, owners = [], [], []
        for frame_scores, frame_boxes in zip(scores, boxes, strict=True):
            classes = frame_scores.shape[1]
            best, pairs = frame_scores.flatten().topk(min(_CANDIDATES, frame_scores.numel()))
            clipped = clip_boxes_to_image(frame_boxes.flatten(0, 1)[pairs], size)
            kept = batched_nms(clipped, best, pairs % classes, _CLASS_NMS_IOU)
            kept_scores.append(best[kept])
            kept_boxes.append(clipped[kept])
            owners.append(pairs[kept] // classes)
        shares = _padded(kept_boxes)
        shares[..., 0::2] /= size[1]
        shares[..., 1::2] /= size[0]
        return self.choose(_padded(kept_scores, -1), shares, _padded(owners), _padded(features))


def tame_untrained(network: torch.nn.Module) -> None:
    """A ResNet's usual initialisation overflows when its batch norms are frozen."""
    for module in network.modules():
        if isinstance(module, torch.nn.Conv2d):
            module.reset_parameters()


def padded_for_pyramid(images: Tensor) -> Tensor:
    height, width = images.shape[-2:]
    return F.pad(images, (0, -width % 32, 0, -height % 32))


def _padded(rows: Sequence[Tensor], value: float = 0) -> Tensor:
    spare = rows[0].new_zeros(1, *rows[0].shape[1:])  # so that frames without proposals have a row
    return torch.nn.utils.rnn.pad_sequence([*rows, spare], True, value)[:-1]


def _overlap(boxes: Tensor, other: Tensor) -> Tensor:
    """Intersection over union."""
    corners = boxes[..., :2].maximum(other[..., :2]), boxes[..., 2:].minimum(other[..., 2:])
    shared = (corners[1] - corners[0]).clamp(min=0).prod(-1)
    areas = sum((each[..., 2:] - each[..., :2]).prod(-1) for each in (boxes, other))
    return shared / (areas - shared).clamp(min=1e-12)
