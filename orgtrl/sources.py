"""Where weights come from: a pinned hub revision, a local path, or `random`."""

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from orgtrl.errors import OrgtrlError, first_line
from orgtrl.files import digest_path

RANDOM = "random"

PINNED = {
    "distilbert/distilbert-base-uncased": "12040accade4e8a0f71eabdb258fecc2e7e948be",
    "facebook/detr-resnet-50": "1d5f47bd3bdd2c4bbfa585418ffe6da5028b4c0b",
    "google-bert/bert-base-uncased": "86b5e0934494bd15c9632b12f734a8a67f723594",
    "google/siglip2-base-patch16-224": "75de2d55ec2d0b4efc50b3e9ad70dba96a7b2fa2",
    "microsoft/xclip-base-patch32": "a2e27a78a2b5d802e894b8a1ef14f3a8ce490963",
    "timm/inception_resnet_v2.tf_in1k": "836b07d7d599da247de92f148c7a07fda18afced",
}
# Neither pickles nor code are ever downloaded.
MODEL_FILES = ("*.json", "vocab.txt", "merges.txt", "model.safetensors")
_HUB_NAME = re.compile(r"\w[\w.-]*(/\w[\w.-]*)?(@[\w./-]+)?")
_FILE_SUFFIXES = {".pth", ".pt", ".pkl", ".bin", ".safetensors", ".h5", ".hdf5", ".txt", ".zip"}
_HUB_SECONDS = 10


@dataclass(frozen=True)
class Weights:
    path: Path | None  # None for untrained weights
    identity: str  # a hub commit, a content digest, or "random"


def is_hub_name(source: str) -> bool:
    path = Path(source)
    local = path.exists() or path.suffix in _FILE_SUFFIXES or source == RANDOM
    return not local and bool(_HUB_NAME.fullmatch(source))


def check(source: str, key: str, files: Sequence[str] = MODEL_FILES) -> None:
    """Refuse a source that `fetch` would not find, without downloading it."""
    if is_hub_name(source):
        if _cached_snapshot(source, files) is None:
            with _hub_errors(source, key):
                _ask_hub(source)
    elif source != RANDOM and not Path(source).exists():
        raise OrgtrlError(f"{key}: {source} does not exist")


def fetch(source: str, key: str, files: Sequence[str] = MODEL_FILES) -> Weights:
    """The weights on this disk. The hub is asked only for what is not cached."""
    if source == RANDOM:
        return Weights(None, RANDOM)
    if not is_hub_name(source):
        check(source, key)
        return Weights(Path(source), digest_path(Path(source)))
    folder = _cached_snapshot(source, files) or _download(source, key, files)
    return Weights(folder, folder.name)


def _download(source: str, key: str, files: Sequence[str]) -> Path:
    from huggingface_hub import hf_hub_download, snapshot_download

    name, revision = _name_and_revision(source)
    with _hub_errors(source, key):
        _ask_hub(source)  # fails in seconds, where a download would retry for minutes
        if files[:-1]:
            snapshot_download(name, revision=revision, allow_patterns=list(files[:-1]))
        # The weights come last, so that finding them in the cache implies all the rest.
        return Path(hf_hub_download(name, files[-1], revision=revision)).parent


def _name_and_revision(source: str) -> tuple[str, str]:
    name, _, revision = source.partition("@")
    if name in ("bert-base-uncased", "distilbert-base-uncased"):  # the hub's own short names
        name = next(pinned for pinned in PINNED if pinned.endswith(f"/{name}"))
    return name, revision or PINNED.get(name, "main")


def _cached_snapshot(source: str, files: Sequence[str]) -> Path | None:
    from huggingface_hub import try_to_load_from_cache

    name, revision = _name_and_revision(source)
    found = try_to_load_from_cache(name, files[-1], revision=revision)
    return Path(found).parent if isinstance(found, str) else None


def _ask_hub(source: str) -> None:
    from huggingface_hub import HfApi

    name, revision = _name_and_revision(source)
    HfApi().model_info(name, revision=revision, timeout=_HUB_SECONDS)


@contextmanager
def _hub_errors(source: str, key: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # the hub client raises its HTTP library's errors too
        raise OrgtrlError(
            f"{key}: {source} is not a local path, is not cached, and cannot be fetched from "
            f"huggingface.co ({first_line(error)})"
        ) from None


os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
