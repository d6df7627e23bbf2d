"""Silencing a library's warnings from several threads."""

import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

# Two overlapping `catch_warnings` blocks would leave one's filter in place for good.
_LOCK = threading.RLock()


@contextmanager
def ignoring(category: type[Warning]) -> Iterator[None]:
    with _LOCK, warnings.catch_warnings(action="ignore", category=category):
        yield
