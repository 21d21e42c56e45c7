"""The `frames` stage: which videos can be read, and the numbers of their keyframes."""

from pathlib import Path
from typing import Any

from orgtrl.cache import cache_root, code_digest
from orgtrl.extraction.settings import FramesSettings
from orgtrl.files import read_json, write_json
from orgtrl.progress import note, progress
from orgtrl.video.pool import DecoderPool, VideoError
from orgtrl.video.sampling import uniform
from orgtrl.videos import VideoList


def index_frames(settings: FramesSettings, videos_file: Path, output: Path) -> None:
    listing = VideoList.read(videos_file)
    probes = cache_root() / "probes" / code_digest("video")[:16]
    files = {video: entry for video, entry in listing.videos.items() if entry["file"]}
    new = [v for v, entry in files.items() if not (probes / f"{entry['digest']}.json").exists()]
    with DecoderPool() as pool:
        results = pool.map("probe", ({"path": listing.path(video)} for video in new))
        for video, result in zip(progress(new, "frames", "videos"), results, strict=True):
            if isinstance(result, VideoError):
                listing.leave_out(video, result.cause)
            else:
                write_json(probes / f"{files[video]['digest']}.json", result)

    videos: dict[str, dict[str, Any]] = {}
    for video, entry in listing.videos.items():
        videos[video] = {"file": entry["file"], "digest": entry["digest"]}
        if video in files:
            probe = read_json(probes / f"{entry['digest']}.json")
            numbers = uniform(probe["frames"], settings.keyframes).tolist()
            videos[video] |= {**probe, "keyframes": numbers}
            if "frames_stated" in probe:
                note(f"{listing.path(video)}: truncated; using its first {probe['frames']} frames")
    listing.require_every_split()
    VideoList(listing.folder, videos, listing.broken, settings.keyframes).write(output)
