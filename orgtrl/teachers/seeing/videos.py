"""Which videos the teacher looks at, and which of its adapters may speak of each."""

from dataclasses import replace

from orgtrl.datasets.clips import BARE, VideoList
from orgtrl.datasets.corpus import Corpus
from orgtrl.system.errors import OrgtrlError
from orgtrl.system.spread import spread
from orgtrl.training.settings import ADAPTER_VALIDATION_VIDEOS

WHOLE, HALVES = "model", ("half_0", "half_1")  # folders of data/teacher


def seen_videos(listing: VideoList, splits: dict[str, str], keyframes: int) -> VideoList:
    """No test video, and only the validation videos that choose an epoch."""
    val = [video for video in listing.videos if splits[video] == "val"]
    seen = {video for video in listing.videos if splits[video] in ("train", BARE)}
    seen.update(spread(val, ADAPTER_VALIDATION_VIDEOS))
    videos = {video: entry for video, entry in listing.videos.items() if video in seen}
    return replace(listing, videos=videos, keyframes=keyframes)


def halves(train: Corpus) -> list[Corpus]:
    """What each of `HALVES` is tuned on."""
    videos = list(train.captions.items())
    if len(videos) < len(HALVES):
        raise OrgtrlError("a teacher that sees needs captions for two training videos or more")
    return [replace(train, captions=dict(videos[first::2])) for first in range(2)]
