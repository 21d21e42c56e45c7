"""The teacher's recommendations as they are stored: a Zarr group with a row for each context."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np

from orgtrl.datasets.vocabulary import Vocabulary
from orgtrl.system.errors import OrgtrlError
from orgtrl.system.files import read_json, replacing, write_json

_ARRAYS = ("prefixes", "words", "probabilities")
_CHUNK_ROWS = 2**18
_WRITTEN, _VOCABULARY = "model_written.json", "vocabulary.json"


@dataclass(frozen=True)
class ModelWritten:
    """Captions by a teacher that sees. They are trained on, and are never references."""

    captions: dict[str, list[str]]
    vocabulary: Vocabulary  # of these and people's captions together

    @classmethod
    def read(cls, soft_targets: Path, dataset: Path) -> Self:
        """With any other teacher, there are none."""
        if not (soft_targets / _WRITTEN).exists():
            return cls({}, Vocabulary.read(dataset / _VOCABULARY))
        return cls(read_json(soft_targets / _WRITTEN), Vocabulary.read(soft_targets / _VOCABULARY))


@dataclass(frozen=True)
class SoftTargets:
    prefixes: np.ndarray  # [training captions, T] each word's row; the same context, the same row
    words: np.ndarray  # [rows, k] the top words, most probable first (Eq. 14)
    probabilities: np.ndarray  # [rows, k] Q of Eq. 12
    teacher: dict[str, Any]

    def write(self, path: Path, written: ModelWritten | None = None) -> None:
        import zarr

        with replacing(path) as scratch:
            group = zarr.create_group(str(scratch), attributes={"teacher": self.teacher})
            for name in _ARRAYS:
                values = getattr(self, name)
                chunks = (min(len(values), _CHUNK_ROWS), values.shape[1])
                group.create_array(
                    name, data=values, chunks=chunks, config={"write_empty_chunks": True}
                )
            if written:
                write_json(scratch / _WRITTEN, written.captions)
                written.vocabulary.write(scratch / _VOCABULARY)

    @classmethod
    def read(cls, path: Path) -> Self | None:
        """None if there is no teacher."""
        teacher = read_json(path / "zarr.json")["attributes"]["teacher"]
        if teacher is None:
            return None
        import zarr

        arrays = {name: zarr.open_array(str(path / name), mode="r") for name in _ARRAYS}
        for name, array in arrays.items():
            if array.nchunks_initialized != array.nchunks:
                raise OrgtrlError(f"{path / name} lacks a chunk; rerun the soft_targets stage")
        return cls(
            **{name: np.asarray(array[:]) for name, array in arrays.items()}, teacher=teacher
        )


def write_no_soft_targets(path: Path) -> None:
    import zarr

    with replacing(path) as scratch:
        zarr.create_group(str(scratch), attributes={"teacher": None})
