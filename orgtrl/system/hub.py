"""Where weights come from: a pinned hub revision, a local path, or `random`."""

import os
import re
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from fnmatch import fnmatch
from pathlib import Path
from typing import Any, TypeVar

from orgtrl.system.cache import content_digest, read_json_entry, user_cache, write_json_entry
from orgtrl.system.errors import OrgtrlError, first_line
from orgtrl.system.files import read_json
from orgtrl.system.progress import note

Answer = TypeVar("Answer")
Part = tuple[str, ...]  # names of files, any one of which will do

RANDOM = "random"
LOCAL = "local"  # how an output names a source that is a path, since that says nothing elsewhere

PINNED = {
    "HuggingFaceTB/SmolVLM2-256M-Video-Instruct": "9cda5c165b28c68a52e9bb542d2b89f0f6963709",
    "HuggingFaceTB/SmolVLM2-500M-Video-Instruct": "4cde9d208e19519c36917aa170fffc7e381aa0ad",
    "distilbert/distilbert-base-uncased": "12040accade4e8a0f71eabdb258fecc2e7e948be",
    "facebook/detr-resnet-50": "1d5f47bd3bdd2c4bbfa585418ffe6da5028b4c0b",
    "google-bert/bert-base-uncased": "86b5e0934494bd15c9632b12f734a8a67f723594",
    "google/siglip2-base-patch16-224": "75de2d55ec2d0b4efc50b3e9ad70dba96a7b2fa2",
    "google/siglip2-large-patch16-256": "787800c8990e6f058423089178e718139608408c",
    "microsoft/xclip-base-patch32": "a2e27a78a2b5d802e894b8a1ef14f3a8ce490963",
    "timm/inception_resnet_v2.tf_in1k": "836b07d7d599da247de92f148c7a07fda18afced",
}
_SHORT_NAMES = {
    "bert-base-uncased": "google-bert/bert-base-uncased",
    "distilbert-base-uncased": "distilbert/distilbert-base-uncased",
}

_SHARD_INDEX = "model.safetensors.index.json"
CONFIG: Part = ("config.json",)
MODEL = (CONFIG, ("model.safetensors", _SHARD_INDEX))
TOKENIZER: Part = ("tokenizer.json", "vocab.txt", "spiece.model", "tokenizer.model")
PROCESSOR: Part = ("preprocessor_config.json", "processor_config.json")
# Neither pickles nor code are ever downloaded.
_DOWNLOADED = (
    *("*.json", "*.jinja", "merges.txt", *TOKENIZER),
    *("model.safetensors", "model-*.safetensors", "model.safetensors-*.safetensors"),
)
_HUB_NAME = re.compile(r"\w[\w.-]*(/\w[\w.-]*)?(@[\w./-]+)?")
_FILE_SUFFIXES = {".pth", ".pt", ".pkl", ".bin", ".safetensors", ".h5", ".hdf5", ".txt", ".zip"}
_HUB_SECONDS, _TRIES, _LONGEST_WAIT = 10, 5, 300


@dataclass(frozen=True)
class Weights:
    path: Path | None  # None for untrained weights
    identity: str  # a hub commit, a content digest, or "random"
    name: str  # for outputs: the hub name, `local` or `random`


def is_hub_name(source: str) -> bool:
    path = Path(source)
    local = path.exists() or path.suffix in _FILE_SUFFIXES or source == RANDOM
    return not local and bool(_HUB_NAME.fullmatch(source))


def portable_name(source: str) -> str:
    """A source as a model may record it: with no path of this machine."""
    return source if source in ("none", RANDOM) or is_hub_name(source) else LOCAL


def identify(source: str, key: str) -> str:
    """The hub commit or the content digest, without a download."""
    if not is_hub_name(source):
        return fetch(source, key, parts=()).identity
    name, revision = _name_and_revision(source)
    if revision == PINNED.get(name):
        return revision
    folder = _cached_snapshot(source, ())
    return folder.name if folder else str(_ask_hub(source, key).sha)


def check(source: str, key: str, parts: Sequence[Part] = MODEL) -> None:
    """Refuse a source that `fetch` would refuse, without downloading it."""
    if is_hub_name(source):
        if not _cached_snapshot(source, parts):
            _listed_files(source, key, parts)
    elif source != RANDOM:
        if not Path(source).exists():
            raise OrgtrlError(f"{key}: {source} does not exist")
        if Path(source).is_dir() and (lacking := _lacking(Path(source), parts)):
            raise OrgtrlError(f"{key}: the folder {source} lacks {lacking}")


def fetch(source: str, key: str, parts: Sequence[Part] = MODEL) -> Weights:
    """The weights on this disk, with all `parts`. The hub is asked only if the cache lacks one."""
    if source == RANDOM:
        return Weights(None, RANDOM, RANDOM)
    if is_hub_name(source):
        folder = _cached_snapshot(source, parts) or _download(source, key, parts)
        return Weights(folder, folder.name, source)
    check(source, key, parts)
    weights = Weights(Path(source), content_digest(Path(source)), LOCAL)
    if last_seen(weights.identity) != Path(source).absolute():
        with suppress(OrgtrlError, OSError):  # a home that cannot be written to
            write_json_entry(_place(weights.identity), {"path": os.path.abspath(source)})
    return weights


def config_folder(source: str, key: str) -> Path:
    """A folder with the source's config.json, which says whether the weights are worth fetching."""
    if not is_hub_name(source):
        check(source, key, [CONFIG])
        return Path(source)
    if folder := _cached_snapshot(source, [CONFIG]):
        return folder
    _listed_files(source, key, [CONFIG])
    return _download_files(source, key, CONFIG)


def last_seen(identity: str) -> Path | None:
    """Where this user last had local weights. A model holds their digest, and not their path."""
    path = read_json_entry(_place(identity)).get("path")
    return Path(path) if path else None


def _place(identity: str) -> Path:
    return user_cache() / "places" / Path(identity).name


def _lacking(folder: Path, parts: Sequence[Part]) -> str | None:
    if (
        _SHARD_INDEX in (name for part in parts for name in part)
        and (folder / _SHARD_INDEX).exists()
    ):
        shards = set(read_json(folder / _SHARD_INDEX).get("weight_map", {}).values())
        parts = [*parts, *((shard,) for shard in sorted(shards))]
    absent = (part for part in parts if not any((folder / name).is_file() for name in part))
    return " or ".join(next(absent, ())) or None


def _name_and_revision(source: str) -> tuple[str, str]:
    name, _, revision = source.partition("@")
    name = _SHORT_NAMES.get(name, name)
    return name, revision or PINNED.get(name, "main")


def _cached_snapshot(source: str, parts: Sequence[Part]) -> Path | None:
    """Another program may have cached only the files that it needed."""
    from huggingface_hub import constants

    name, revision = _name_and_revision(source)
    repository = Path(constants.HF_HUB_CACHE, "--".join(["models", *name.split("/")]))
    branch = repository / "refs" / revision
    folder = repository / "snapshots" / (branch.read_text() if branch.is_file() else revision)
    return folder if folder.is_dir() and not _lacking(folder, parts) else None


def _download(source: str, key: str, parts: Sequence[Part]) -> Path:
    files = _listed_files(source, key, parts)
    note(f"{key}: downloading {source}")
    return _download_files(source, key, files)


def _download_files(source: str, key: str, files: Sequence[str]) -> Path:
    from huggingface_hub import hf_hub_download

    name, revision = _name_and_revision(source)
    for file in files:
        path = _patiently(source, key, hf_hub_download, name, file, revision=revision)
    return Path(path).parent


def _listed_files(source: str, key: str, parts: Sequence[Part]) -> list[str]:
    """What to download. The parts come last, so that finding them cached implies all the rest."""
    listed = {file.rfilename for file in _ask_hub(source, key).siblings or ()}
    for part in parts:
        if listed.isdisjoint(part):
            pickles = "; orgtrl loads no pickled weights" if "model.safetensors" in part else ""
            raise OrgtrlError(f"{key}: {source} has no {' or '.join(part)}{pickles}")
    needed = [name for part in parts for name in part if name in listed]
    usual = [f for f in sorted(listed) if "/" not in f and any(fnmatch(f, p) for p in _DOWNLOADED)]
    return [file for file in usual if file not in needed] + needed


def _ask_hub(source: str, key: str) -> Any:
    """It fails in seconds, where a download would retry for minutes."""
    from huggingface_hub import HfApi

    name, revision = _name_and_revision(source)
    api = HfApi()
    info = _patiently(source, key, api.model_info, name, revision=revision, timeout=_HUB_SECONDS)
    if info.gated:
        _patiently(source, key, api.auth_check, name)
    return info


def _patiently(
    source: str, key: str, call: Callable[..., Answer], *arguments: Any, **options: Any
) -> Answer:
    """Wait as long as a busy hub asks, and name the cause of any other failure."""
    tries = 0
    while True:
        try:
            return call(*arguments, **options)
        except Exception as error:  # the hub client raises its HTTP library's errors too
            response = getattr(error, "response", getattr(error.__cause__, "response", None))
            tries += 1
            if response is None or response.status_code not in (429, 503) or tries == _TRIES:
                raise OrgtrlError(f"{key}: {source} {_cause(error, source)}") from None
        asked = response.headers.get("Retry-After", "")
        seconds = min(int(asked) if asked.isdecimal() else 2**tries, _LONGEST_WAIT)
        note(f"{key}: huggingface.co is busy; trying again in {seconds} s")
        time.sleep(seconds)


def _cause(error: Exception, source: str) -> str:
    from huggingface_hub import errors

    if isinstance(error, errors.GatedRepoError):
        page = f"https://huggingface.co/{_name_and_revision(source)[0]}"
        return f"is gated: accept its terms at {page}, and run `hf auth login`"
    if isinstance(error, errors.RevisionNotFoundError):
        return "names a revision that huggingface.co does not have"
    if isinstance(error, errors.RepositoryNotFoundError):
        return "is neither a local path nor a model that huggingface.co shows you"
    return (
        "is not a local path, is not cached whole, and cannot be fetched from huggingface.co "
        f"({first_line(error)})"
    )


os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
