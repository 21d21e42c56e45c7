"""`orgtrl cache`."""

import shutil
from collections.abc import Iterator

from orgtrl.cache import PARTS, cache_root


def describe_cache() -> Iterator[str]:
    yield str(cache_root().resolve())
    for part in PARTS:
        folder = cache_root() / part
        for entry in sorted(folder.glob("*")) if part == "features" else [folder]:
            sizes = [file.stat().st_size for file in entry.rglob("*") if file.is_file()]
            name = entry.relative_to(cache_root())
            yield f"{sum(sizes) / 2**20:10,.1f} MB {len(sizes):8,} files  {name}"


def clear_cache() -> None:
    """Only our own folders: ORGTRL_CACHE may name a place that holds other things too."""
    for part in PARTS:
        if (cache_root() / part).exists():
            shutil.rmtree(cache_root() / part)
