"""Work shared among the cores, and BLAS's number of threads, which is one setting for the whole process."""

import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache
from typing import Any

from threadpoolctl import ThreadpoolController

from .limits import cores

_LOCK = threading.Lock()


@cache
def _libraries() -> ThreadpoolController:
    """Finding the loaded BLAS libraries is slow."""
    return ThreadpoolController()


@contextmanager
def blas_threads(count: int) -> Iterator[None]:
    """Limit BLAS, unless another thread is doing so. Limits that overlap would each restore the other's."""
    if not _LOCK.acquire(blocking=False):
        yield
        return
    try:
        with _libraries().limit(limits=count, user_api="blas"):
            yield
    finally:
        _LOCK.release()


def in_threads[T](function: Callable[[Any], T], items: Iterable[Any]) -> list[T]:
    """`function` of each item, on all the cores. It must spend its time outside the interpreter lock."""
    items = list(items)
    if min(cores(), len(items)) < 2:
        return [function(item) for item in items]
    pool = ThreadPoolExecutor(min(cores(), len(items)))
    try:
        return list(pool.map(function, items))
    finally:
        pool.shutdown(cancel_futures=True)
