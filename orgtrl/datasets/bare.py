"""Videos without a caption, for a teacher that sees to write some."""

from collections import Counter

from orgtrl.datasets.annotations import Annotations, Entry
from orgtrl.datasets.clips import BARE
from orgtrl.datasets.dataset import Dataset
from orgtrl.datasets.splits import folder_splits, footage
from orgtrl.video.listing import without_suffix


def bare_videos(dataset: Dataset) -> Annotations:
    """The folder's other videos, less copies, and less those in a folder such as `test/`."""
    captioned = [entry for entry in dataset.clips.values() if entry.file]
    taken, splits = {entry.file for entry in captioned}, folder_splits(dataset.names)
    entries = [Entry(n, n, split=BARE, file=n) for n in dataset.names if n not in taken]
    dataset.add_digests(captioned + entries)
    uses = Counter([*dataset.clips, *dataset.names, *(without_suffix(e.video) for e in entries)])
    known, bare = set(map(footage, captioned)), {}
    for entry in entries:
        name, short = entry.video, without_suffix(entry.video)
        if footage(entry) in known:
            dataset.notes.add("bare videos left out as copies", name)
        elif name in dataset.clips:
            dataset.notes.add("bare videos left out since a captioned clip has their name", name)
        elif splits[name] not in (None, "train"):
            dataset.notes.add("bare videos left out for the split of their folder", name)
        else:
            known.add(footage(entry))
            bare[short if uses[short] == 1 else name] = entry
    return bare
