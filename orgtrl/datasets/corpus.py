"""The captions of one split. Each split has a file, so a stage can depend on training alone."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

from orgtrl.system.files import read_json, write_json


@dataclass(frozen=True)
class Corpus:
    split: str
    captions: dict[str, list[str]]  # by video id, as they were written
    missing: list[str]  # videos that are listed and have no file

    @classmethod
    def read(cls, folder: Path, split: str) -> Self:
        return cls(**read_json(folder / f"{split}.json"))

    def write(self, folder: Path) -> None:
        write_json(folder / f"{self.split}.json", vars(self), indent=None)

    def with_more(self, captions: dict[str, list[str]]) -> Self:
        """These come after a video's own captions, and new videos after the others."""
        both = {video: self.captions.get(video, []) + own for video, own in captions.items()}
        return replace(self, captions=self.captions | both)

    def sentences(self) -> list[str]:
        """Every caption, video by video: the order of the rows of the soft targets."""
        return [caption for captions in self.captions.values() for caption in captions]
