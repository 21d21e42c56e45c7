"""The list of a dataset's videos, as `prepare` finds them and `frames` refines them."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

from orgtrl.system.errors import OrgtrlError
from orgtrl.system.files import read_json, write_json

SPLITS = ("train", "val", "test")
BARE = "bare"  # in place of a split, for a video without a caption

DEMO = Path("data/demo")


def videos_folder(dataset: Any) -> Path:
    """From the `dataset` params. No output holds it, so that moving the videos reruns nothing."""
    return DEMO / "videos" if dataset.format == "demo" else Path(dataset.videos)


@dataclass
class VideoList:
    folder: Path
    # By id: its file (None without videos), digest, split, start, end and more. The times are
    # seconds, or None for the file's own start and end. The clips of a file share its digest.
    videos: dict[str, dict[str, Any]]
    broken: dict[str, str] = field(default_factory=dict)  # id: why it was left out
    keyframes: int = 0

    @classmethod
    def read(cls, path: Path, folder: Path) -> Self:
        return cls(**read_json(path) | {"folder": folder})

    def write(self, path: Path) -> None:
        write_json(path, {k: v for k, v in vars(self).items() if k != "folder"}, indent=None)

    def path(self, video: str) -> Path:
        return Path(self.folder, self.videos[video]["file"])

    def require_every_split(self) -> None:
        for split in sorted(set(SPLITS) - {entry["split"] for entry in self.videos.values()}):
            raise OrgtrlError(
                f"the {split} split is empty: each of its videos in {self.folder} is broken"
            )
