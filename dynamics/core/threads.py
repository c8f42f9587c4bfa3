"""BLAS's number of threads, which is one setting for the whole process."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

from threadpoolctl import ThreadpoolController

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
