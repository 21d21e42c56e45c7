"""The list of a dataset's videos, as `prepare` finds them and `frames` refines them."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

from orgtrl.errors import OrgtrlError
from orgtrl.files import read_json, write_json
from orgtrl.progress import note

SPLITS = ("train", "val", "test")


@dataclass
class VideoList:
    folder: str
    videos: dict[str, dict[str, Any]]  # id: its file (None without videos), digest and more
    broken: dict[str, str] = field(default_factory=dict)  # id: why it was left out
    keyframes: int = 0

    @classmethod
    def read(cls, path: Path) -> Self:
        return cls(**read_json(path))

    def write(self, path: Path) -> None:
        write_json(path, vars(self), indent=None)

    def path(self, video: str) -> Path:
        return Path(self.folder, self.videos[video]["file"])

    def leave_out(self, video: str, cause: str) -> None:
        note(f"left out {self.path(video) if self.videos[video]['file'] else video}: {cause}")
        del self.videos[video]
        self.broken[video] = cause

    def require_every_split(self) -> None:
        for split in sorted(set(SPLITS) - {entry["split"] for entry in self.videos.values()}):
            raise OrgtrlError(
                f"the {split} split is empty: each of its videos in {self.folder} is broken"
            )
