"""The stages that extract: one stream's features for every video."""

import os
from collections import deque
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy

from orgtrl.datasets.clips import VideoList
from orgtrl.features.backbones.settings import StreamSettings
from orgtrl.features.clips import clips_by_file, leave_out, span_of
from orgtrl.features.precomputed import Precomputed
from orgtrl.features.recipe import Recipe, build_backbone, make_recipe, recipe_key, with_probe
from orgtrl.features.store import write_store
from orgtrl.system.cache import cache_root, read_entry, write_entry
from orgtrl.system.errors import OrgtrlError
from orgtrl.system.files import digest_value
from orgtrl.system.progress import is_main_process, note, progress
from orgtrl.system.state import retry_next_time
from orgtrl.video.pool import DecoderPool, VideoError
from orgtrl.video.sampling import Sample, Sampling

ReadVideo = Callable[[str], dict[str, np.ndarray]]


def extract_stream(stream: str, settings: StreamSettings, listing: VideoList, output: Path) -> None:
    recipe = make_recipe(stream, settings, listing.keyframes)
    read: ReadVideo
    if settings.backend == "none":
        listing.videos.clear()
    elif settings.backend == "precomputed":
        read = _open_precomputed(Precomputed(stream, settings.source, recipe), listing)
    else:
        read = _extract_into_cache(stream, recipe, listing)
        recipe = with_probe(stream, recipe)
    if is_main_process():
        videos = list(listing.videos)
        attributes = {"recipe": recipe, "video_ids": videos, "broken": listing.broken}
        write_store(output, attributes, len(videos), lambda row: read(videos[row]))


def _open_precomputed(source: Precomputed, listing: VideoList) -> ReadVideo:
    names = source.match(listing.videos)
    cause = f"it has no features in {source.stream}.source"
    leave_out(listing, {video: cause for video in listing.videos if video not in names})
    return lambda video: source.read(names[video])


def cache_folder(stream: str, recipe: Recipe) -> Path:
    """Named by the recipe, the weights and the code; inside it, `entry_name` names each file."""
    key = digest_value([recipe_key(stream, recipe), os.environ.get("ORGTRL_PRECISION") or "mixed"])
    return cache_root() / "features" / f"{stream}-{recipe['backend']}-{key[:16]}"


def entry_name(entry: Mapping[str, Any]) -> str:
    """By a clip's content and its span, so that copies and renamed files share one entry."""
    start, end = span_of(entry)
    if start is None and end is None:
        return str(entry["digest"])
    return f"{entry['digest']}@{float(start or 0)}-{'' if end is None else float(end)}"


def _extract_into_cache(stream: str, recipe: Recipe, listing: VideoList) -> ReadVideo:
    if not all(entry["file"] for entry in listing.videos.values()):
        raise OrgtrlError(f"dataset.videos: {listing.folder} holds no videos to extract from")
    folder = cache_folder(stream, recipe)
    entries = {v: folder / entry_name(entry) for v, entry in listing.videos.items()}
    new = list({path: video for video, path in entries.items() if not read_entry(path)}.values())
    note(f"{stream}: {len(new)} of {len(entries)} videos to extract")
    if new or "WORLD_SIZE" in os.environ:
        failures = _extract(stream, recipe, listing, new, entries)
        leave_out(listing, {v: failures[path] for v, path in entries.items() if path in failures})
    return lambda video: safetensors.numpy.load(read_entry(entries[video]) or b"")


def _extract(
    stream: str, recipe: Recipe, listing: VideoList, videos: list[str], entries: dict[str, Path]
) -> dict[Path, str]:
    """Write this process's share of the entries. Returns every process's failures."""
    # Imported here: a run that finds everything in the cache never needs torch.
    from orgtrl.features.engine import Engine
    from orgtrl.system import distributed
    from orgtrl.system.devices import default_device, note_device

    note_device(stream)
    device = default_device()
    files = clips_by_file(listing, distributed.gather(videos)[0])
    share = files[distributed.rank() :: distributed.world_size()]
    engine = Engine(build_backbone(stream, recipe), device)
    order: deque[str] = deque()  # of the clips between the decoder and the backbone
    failures = {}

    def samples(pool: DecoderPool) -> Iterator[Sample | VideoError]:
        for video, sample in _decoded(pool, listing, share, engine.backbone.sampling):
            order.append(video)
            yield sample

    with DecoderPool() as pool:
        results = engine.run_many(samples(pool))
        for result in progress(results, stream, "videos", total=sum(map(len, share))):
            path = entries[order.popleft()]
            if isinstance(result, VideoError):
                failures[path] = result.cause
                if result.may_pass:
                    retry_next_time(stream)
            else:
                write_entry(path, safetensors.numpy.save(result))
    return {path: cause for part in distributed.gather(failures) for path, cause in part.items()}


def _decoded(
    pool: DecoderPool, listing: VideoList, files: list[list[str]], sampling: Sampling
) -> Iterator[tuple[str, Sample | VideoError]]:
    """Every clip's sample. A file is decoded once, for all of its clips."""

    def job(clips: list[str]) -> dict[str, Any]:
        return {
            "path": listing.path(clips[0]),
            "digest": listing.videos[clips[0]]["digest"],
            "spans": [span_of(listing.videos[video]) for video in clips],
            "keyframes": listing.keyframes,
            "sampling": sampling,
        }

    single, several = [c for c in files if len(c) == 1], [c for c in files if len(c) > 1]
    yield from zip((c[0] for c in single), pool.map("sample", map(job, single)), strict=True)
    waiting = [deque(clips) for clips in several]
    for number, result in pool.interleave("sample", map(job, several)):
        if isinstance(result, VideoError):
            yield from ((video, result) for video in waiting[number])
        else:
            yield waiting[number].popleft(), result
