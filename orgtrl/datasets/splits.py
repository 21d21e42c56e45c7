"""Completing a user's splits, so that the same footage never stands on both sides."""

import hashlib
import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from itertools import takewhile

from orgtrl.datasets.annotations import Entry
from orgtrl.datasets.notes import Notes
from orgtrl.datasets.split_names import EVAL, split_named
from orgtrl.video.listing import without_suffix

_EMPTY_FILE = hashlib.sha256().hexdigest()  # failed downloads are no copies of each other
_HASHED = {8: "val", 9: "test"}  # by the last digit; the other eight are for training
# A `val` below both is a stray row or two, and too few to choose an epoch by.
_FEW_VAL_CLIPS, _FEW_VAL_SHARE = 5, 1 / 30


def footage(entry: Entry) -> str:
    """A digest that a video shares with its copies and its clips: of its content, or its name."""
    if entry.digest and entry.digest != _EMPTY_FILE:
        return entry.digest
    return hashlib.sha256(without_suffix(entry.file or entry.video).encode()).hexdigest()


def split_by_paths(entries: list[Entry], notes: Notes) -> None:
    """From folders such as `test/`, or else from names if all start like `test_007`."""
    typed = folder_splits([entry.video for entry in entries])
    found = folder_splits([entry.file for entry in entries if entry.file])
    splits = [typed[entry.video] or found.get(entry.file or "") for entry in entries]
    if not any(splits):
        starts = (re.match(r"[^\W\d_]*", entry.video.rpartition("/")[2]) for entry in entries)
        splits = [split_named(start[0]) if start else None for start in starts]
        splits = splits if all(splits) else []
    given = set(splits)
    if len(given) < 2 or given == {"train", None}:  # `train` among `car` and `bus` is a label
        return
    for entry, split in zip(entries, splits, strict=True):
        split = ("val" if "test" in given else "test") if split == EVAL else split
        if split and entry.split not in (None, split):
            notes.add("videos whose row overrules the split of their path", entry.video)
        entry.split = entry.split or split


def folder_splits(paths: list[str]) -> dict[str, str | None]:
    folders = {path: path.split("/")[:-1] for path in paths}
    levels = zip(*folders.values(), strict=False)
    shared = len(list(takewhile(lambda names: len(set(names)) == 1, levels)))  # such as /home/dev
    return {
        path: next(filter(None, map(split_named, own[shared:])), None)
        for path, own in folders.items()
    }


def splits_to_carve(entries: list[Entry]) -> list[str]:
    """Those that the user's training videos must fill, since nothing else does."""
    counts = Counter(entry.split for entry in entries)
    if counts[None] >= counts["train"]:
        return []
    few = min(_FEW_VAL_CLIPS, _FEW_VAL_SHARE * counts["train"])
    return ["val"] * (counts["val"] < few) + ["test"] * (not counts["test"])


def split_by_hash(entries: list[Entry], has_videos: bool, notes: Notes) -> None:
    """80% train, 10% val and 10% test, by the footage alone, so that adding videos moves none."""
    carved, given = splits_to_carve(entries), {entry.split for entry in entries}
    groups = _grouped(entries)
    movable: dict[str, list[str]] = {}  # the splits that a group may be put into
    for key, group in groups.items():
        own = {entry.split for entry in group} - {None}
        if not own:
            movable[key] = ["train", "val", "test"]
        elif own == {"train"} and carved:
            movable[key] = ["train", *carved]
        for entry in group:  # a copy follows the original's split
            entry.split = entry.split or (next(iter(own)) if len(own) == 1 else "train")
    for key, allowed in movable.items():
        if (split := _HASHED.get(int(key, 16) % 10)) in allowed:
            _move(groups[key], split)

    present = {k: group for k, group in sorted(groups.items()) if group[0].file or not has_videos}
    for split in ("val", "test", "train"):
        if split not in given or split in carved:
            _fill(split, present, movable, notes)
    for split in carved:
        taken = (groups[key] for key, allowed in movable.items() if allowed[1:] == carved)
        moved = [group[0].video for group in taken if group[0].split == split]
        notes.add(f"training videos moved to {split}, which had too few", *moved)


def _fill(
    split: str, groups: dict[str, list[Entry]], movable: dict[str, list[str]], notes: Notes
) -> None:
    """Chance can leave a small dataset's split empty, or with one video, whose CIDEr is 0."""
    wanted = 2 if len(groups) >= 10 else 1
    while (counts := Counter(group[0].split for group in groups.values()))[split] < wanted:
        spare = [
            group
            for key, group in groups.items()
            if split in movable.get(key, ()) and counts[group[0].split] > wanted
        ]
        if not spare:
            return
        group = max(spare, key=lambda group: counts[group[0].split])
        _move(group, split)
        notes.add(f"videos put in {split} until there are more to hash", group[0].video)


def _move(group: list[Entry], split: str | None) -> None:
    for entry in group:
        entry.split = split


def _grouped(entries: Iterable[Entry]) -> dict[str, list[Entry]]:
    groups = defaultdict(list)
    for entry in entries:
        groups[footage(entry)].append(entry)
    return groups


def copies(entries: Iterable[Entry]) -> list[list[str]]:
    """The files that hold the same bytes."""
    groups = _grouped(entry for entry in entries if entry.digest).values()
    files = (sorted({entry.file for entry in group if entry.file}) for group in groups)
    return [own for own in files if len(own) > 1]


def leaks(entries: Iterable[Entry]) -> list[tuple[Entry, Entry]]:
    """The clips that share footage with a clip of another split, each with one such clip."""
    found = []
    for group in _grouped(entries).values():
        furthest: dict[str | None, Entry] = {}  # of each split, the clip that ends last so far
        for entry in sorted(group, key=lambda entry: entry.start or 0):
            others = (other for split, other in furthest.items() if split != entry.split)
            found += [(other, entry) for other in others if _end(other) > (entry.start or 0)][:1]
            furthest[entry.split] = max(entry, furthest.get(entry.split, entry), key=_end)
    return found


def _end(entry: Entry) -> float:
    return math.inf if entry.end is None else entry.end
