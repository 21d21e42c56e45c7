"""Running the model over the command's videos."""

import atexit
import gc
import re
import sys
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tqdm import tqdm

from orgtrl.captioning.request import Request
from orgtrl.captioning.rows import Covered, Row
from orgtrl.captioning.videos import Listed
from orgtrl.system.errors import OrgtrlError
from orgtrl.system.progress import progress
from orgtrl.video.listing import FEATURE_SUFFIXES
from orgtrl.video.pool import DecoderPool, VideoError

if TYPE_CHECKING:
    from orgtrl.captioner import Caption, Captioner

_ARTICLES = {"a", "an", "the"}


@dataclass(frozen=True, slots=True)
class Job:
    video: Listed
    stamp: str = ""
    kept: tuple[Row, ...] = ()  # its rows that stay
    replaces: bool = False  # it has other rows too


@dataclass(frozen=True)
class Result:
    job: Job
    caption: "Caption | None"  # none after an error, or if no window was left to do
    is_last: bool = True  # the video is finished
    error: OrgtrlError | None = None


class Run:
    """Its results in order. Failures and truncated files are named on standard error."""

    captioner: "Captioner"

    def __init__(self, request: Request, jobs: list[Job]) -> None:
        self.request, self.jobs = request, jobs
        self.failures: list[str] = []

    def __iter__(self) -> Iterator[Result]:
        if not self.jobs:
            return
        with DecoderPool() as pool:
            for result in self._results(pool):
                if result.error:
                    self.failures.append(str(result.error))
                    tell(f"error: {result.error}")
                elif result.is_last and result.caption and result.caption.truncated:
                    tell(f"{result.job.video.path} is truncated; only what is left is captioned")
                yield result

    def _results(self, pool: DecoderPool) -> Iterator[Result]:
        # A decoder starts and looks at the first file while torch is imported.
        with _without_garbage_collection(), ThreadPoolExecutor(1) as thread:
            probing = thread.submit(self._errors_if_all_fail, pool)
            from orgtrl.captioner import Captioner

            if not (errors := probing.result()):
                self.captioner = Captioner(self.request.model, self.request.prompt, pool)
                if not all(_holds_features(job) for job in self.jobs):
                    self.captioner.load_backbones()
        if errors:  # as when only broken files are left
            yield from (Result(j, None, error=e) for j, e in zip(self.jobs, errors, strict=True))
        else:
            yield from self._windows() if self.request.windows else self._whole_videos()

    def _errors_if_all_fail(self, pool: DecoderPool) -> list[VideoError]:
        errors = []
        for job in self.jobs:
            try:
                if not _holds_features(job):
                    list(pool.stream("probe", {"path": Path(job.video.path), "keyframes": 1}))
                return []
            except VideoError as error:
                errors.append(error)
        return errors

    def _jobs_with_a_bar(self) -> Iterable[Job]:
        return progress(self.jobs, "caption", "videos") if len(self.jobs) > 1 else self.jobs

    def _whole_videos(self) -> Iterator[Result]:
        paths = [job.video.path for job in self.jobs]
        results = self.captioner.caption_many(paths, self.request.n_best)
        for job, result in zip(self._jobs_with_a_bar(), results, strict=True):
            if isinstance(result, OrgtrlError):
                yield Result(job, None, error=result)
            else:
                yield Result(job, result)

    def _windows(self) -> Iterator[Result]:
        assert self.request.windows
        videos = ((job.video.path, Covered(job.kept).free_part) for job in self.jobs)
        results = self.captioner.caption_many_by(self.request.windows, videos, self.request.n_best)
        for job in self._jobs_with_a_bar():
            held: Caption | None = None  # until we know whether it goes on, or is the last
            with progress(None, job.video.name, "s of video", leave=len(self.jobs) == 1) as bar:
                while (result := next(results)) and not isinstance(result, OrgtrlError):
                    assert result.seconds
                    bar.total = round(result.video_seconds)
                    bar.update(round(result.seconds[1]) - bar.n)
                    if held and self.request.every and (both := _merged(held, result)):
                        result = both
                    elif held:
                        yield Result(job, held, is_last=False)
                    held = result
            if isinstance(result, OrgtrlError):
                yield from [Result(job, held, is_last=False)] if held else ()
                yield Result(job, None, error=result)
            else:
                yield Result(job, held)


def tell(message: str) -> None:
    """Unlike `note`, from any process."""
    tqdm.write(f"{message}\n", file=sys.stderr, end="")


def details(caption: "Caption", n_best: int) -> dict[str, Any]:
    """The fields of a JSON record that come after its caption."""
    record: dict[str, Any] = {}
    if caption.seconds:
        record["start"], record["end"] = (round(time, 3) for time in caption.seconds)
    if n_best > 1:
        record["n_best"] = [
            {"caption": c.text, "score": round(c.score, 4)} for c in caption.alternatives
        ]
    return record | ({"truncated": True} if caption.truncated else {})


def _merged(earlier: "Caption", later: "Caption") -> "Caption | None":
    """One cue for two that touch and differ only in capitals, punctuation or articles."""
    assert earlier.seconds and later.seconds
    words, others = (
        [
            word
            for word in re.findall(r"[^\s.,;:!?。、]+", c.text.casefold())
            if word not in _ARTICLES
        ]
        for c in (earlier, later)
    )
    if words != others or later.seconds[0] - earlier.seconds[1] > 0.002:
        return None
    return replace(
        earlier, seconds=(earlier.seconds[0], later.seconds[1]), truncated=later.truncated
    )


def _holds_features(job: Job) -> bool:
    return Path(job.video.path).suffix.lower() in FEATURE_SUFFIXES


@contextmanager
def _without_garbage_collection() -> Iterator[None]:
    """Imports make a million lasting objects. Each search through them takes about a second."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()
        atexit.register(gc.unfreeze)  # or Triton prints a page of leaks
