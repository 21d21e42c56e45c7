"""torchvision's COCO Faster R-CNN (ResNet-50-FPN): FC7 features, 1024-D."""

from pathlib import Path

from torch import Tensor
from torchvision.models.detection import FasterRCNN
from torchvision.models.detection.backbone_utils import resnet_fpn_backbone
from torchvision.models.detection.image_list import ImageList
from torchvision.ops import FrozenBatchNorm2d

from orgtrl.features.backbones.base import (
    fold_resnet,
    load_strictly,
)
from orgtrl.features.backbones.checkpoint import read_checkpoint
from orgtrl.features.backbones.rcnn import FasterRCNNDetector, Size, tame_untrained
from orgtrl.features.backbones.regions import align_regions
from orgtrl.features.backbones.settings import ObjectsSettings


def faster_rcnn() -> FasterRCNN:
    """The architecture of the COCO_V1 weights, whose frozen batch norms have no epsilon."""
    pyramid = resnet_fpn_backbone(
        backbone_name="resnet50",
        weights=None,
        norm_layer=lambda channels: FrozenBatchNorm2d(channels, eps=0),
    )
    return FasterRCNN(pyramid, num_classes=91)


class Network(FasterRCNNDetector):
    def __init__(self, weights: Path | None, settings: ObjectsSettings) -> None:
        super().__init__(settings)
        self.model = faster_rcnn()
        if weights:
            load_strictly(self.model, read_checkpoint(weights))
        else:
            tame_untrained(self.model.backbone)
        self.body = self.model.backbone

    def fold(self) -> None:
        fold_resnet(self.body)

    def propose(self, images: Tensor, pyramid: dict[str, Tensor], size: Size) -> list[Tensor]:
        return self.model.rpn(ImageList(images, [size] * len(images)), pyramid)[0]

    def describe(self, pyramid: dict[str, Tensor], proposals: list[Tensor]) -> Tensor:
        heads = self.model.roi_heads
        levels = [pyramid[name] for name in heads.box_roi_pool.featmap_names]
        regions = align_regions(levels, proposals)
        with self.mixed_precision():
            return heads.box_head(regions)

    def classify(self, fc7: Tensor, proposals: list[Tensor]) -> tuple[Tensor, Tensor]:
        logits, offsets = self.model.roi_heads.box_predictor(fc7)
        boxes = self.model.roi_heads.box_coder.decode(offsets, proposals)
        return logits.softmax(-1)[:, 1:], boxes[:, 1:]  # the first class is the background
