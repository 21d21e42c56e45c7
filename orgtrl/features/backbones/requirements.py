"""What a backend needs before it can run, checked without importing it."""

import importlib.util
from pathlib import Path

from orgtrl.features.backbones.settings import StreamSettings
from orgtrl.system import hub
from orgtrl.system.errors import OrgtrlError
from orgtrl.system.files import read_json

# These are not on the hub, so the user downloads them.
WEIGHTS_FILES = {
    "resnext3d": "resnext-101-kinetics.pth, linked from "
    "https://github.com/kenshohara/3D-ResNets-PyTorch/tree/CVPR2018#pre-trained-models",
    "detectron2": "https://dl.fbaipublicfiles.com/detectron2/COCO-Detection/"
    "faster_rcnn_X_101_32x8d_FPN_3x/139173657/model_final_68b088.pkl",
    "torchvision": "https://download.pytorch.org/models/fasterrcnn_resnet50_fpn_coco-258fb6c6.pth",
}

VISION_LANGUAGE_PARTS = (*hub.MODEL, ("tokenizer.json",))
VISION_LANGUAGE_TYPES = {"smolvlm": "SmolVLM2", "qwen3_vl": "Qwen3-VL"}  # by model_type


def needed_parts(stream: str, backend: str) -> tuple[hub.Part, ...]:
    """The files that a backend's folder or hub repository must have."""
    if stream == "visual_tokens":
        return VISION_LANGUAGE_PARTS
    return (*hub.MODEL, hub.PROCESSOR) if backend == "transformers" else hub.MODEL


def vision_language_type(folder: Path, source: str | None = None) -> str:
    kind = read_json(folder / "config.json").get("model_type")
    if kind not in VISION_LANGUAGE_TYPES:
        raise OrgtrlError(
            f"{source or folder} is a {kind} model, and the vision-language models that orgtrl "
            f"runs are {' and '.join(VISION_LANGUAGE_TYPES.values())}"
        )
    return str(kind)


def check_requirements(stream: str, settings: StreamSettings) -> None:
    key, source = f"{stream}.source", settings.source
    if settings.backend == "timm" and getattr(settings, "int8", False):
        raise OrgtrlError("appearance.int8 is for the transformers backend; set it to false")
    if settings.backend == "detectron2" and not importlib.util.find_spec("detectron2"):
        raise OrgtrlError(
            "detectron2 is not installed. Get it from conda-forge with `conda env create -f "
            "environment.yml`, or set objects.backend to torchvision"
        )
    if settings.backend in WEIGHTS_FILES:
        if source != hub.RANDOM and not Path(source).is_file():
            raise OrgtrlError(
                f"{key}: {source} is not a file. Download {WEIGHTS_FILES[settings.backend]} and "
                f"save it there, or set {key} to where it is"
            )
    elif settings.backend == "precomputed":
        if not Path(source).exists():
            raise OrgtrlError(f"{key}: {source} does not exist; name a features file or folder")
    elif settings.backend != "none":
        if stream == "visual_tokens":
            if source == hub.RANDOM:
                raise OrgtrlError(f"{key} cannot be random, since the model needs its tokenizer")
            vision_language_type(hub.config_folder(source, key), source)
        hub.check(source, key, needed_parts(stream, settings.backend))
