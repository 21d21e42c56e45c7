"""Two pieces of work at once, each on half of the cores, which then wait less for each other."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

import torch

Item = TypeVar("Item")
Result = TypeVar("Result")
_AHEAD = 8  # so that one lane does not stand idle behind a long item in the other


def map_in_lanes(work: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
    """`map`, in order. It sets torch's threads for the whole process until it ends."""
    threads = torch.get_num_threads()
    if threads % 2:  # halves would leave a core idle
        yield from map(work, items)
        return
    torch.set_num_threads(threads // 2)
    lanes = ThreadPoolExecutor(2, initializer=torch.set_num_threads, initargs=(threads // 2,))
    try:
        coming: deque[Future[Result]] = deque()
        for item in items:
            coming.append(lanes.submit(work, item))
            while coming and (coming[0].done() or len(coming) > _AHEAD):
                yield coming.popleft().result()
        yield from (future.result() for future in coming)
    finally:
        lanes.shutdown(cancel_futures=True)
        torch.set_num_threads(threads)
