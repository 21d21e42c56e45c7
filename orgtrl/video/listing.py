"""Finding the video files of a folder."""

import os
from pathlib import Path

VIDEO_SUFFIXES = frozenset(
    ".3g2 .3gp .asf .avi .divx .dv .f4v .flv .gif .m2ts .m2v .m4v .mkv .mov .mp4 .mpeg .mpg .mts "
    ".mxf .ogv .qt .rm .rmvb .ts .vob .webm .wmv .y4m".split()
)
FEATURE_SUFFIXES = frozenset({".npy", ".npz"})


def list_videos(folder: Path, suffixes: frozenset[str] = VIDEO_SUFFIXES) -> list[str]:
    """Paths from `folder`, at any depth, sorted. Hidden files, like macOS's `._`, are skipped."""
    found = []
    for parent, folders, files in os.walk(folder):
        folders[:] = [name for name in folders if not name.startswith(".")]
        inside = Path(parent).relative_to(folder)
        found += [
            (inside / name).as_posix()
            for name in files
            if not name.startswith(".") and without_suffix(name, suffixes) != name
        ]
    return sorted(found)


def without_suffix(name: str, suffixes: frozenset[str] = VIDEO_SUFFIXES) -> str:
    """`clip.MP4` becomes `clip`, and `take.2` stays as it is."""
    stem, suffix = os.path.splitext(name)
    return stem if suffix.lower() in suffixes else name
