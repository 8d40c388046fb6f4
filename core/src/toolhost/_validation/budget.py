"""One allowance of CPU time for all the work of judging a call. On a clock, a busy machine would refuse more."""

import math
import time
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from toolhost._base.errors import Refusal

_MAX_SECONDS = 2.0
_ends_at: ContextVar[float] = ContextVar("ends_at", default=math.inf)


@contextmanager
def time_budget() -> Iterator[None]:
    """Start the allowance, unless one is running. Work that runs out of stack is refused too."""
    token = _ends_at.set(min(_ends_at.get(), time.thread_time() + _MAX_SECONDS))
    try:
        yield
    except RecursionError:
        raise Refusal("too_large", "arguments are nested too deeply to check") from None
    finally:
        _ends_at.reset(token)


def check_budget() -> None:
    """Refuse the call if the allowance is spent."""
    if time.thread_time() > _ends_at.get():
        raise Refusal("too_large", "arguments take too long to check; send less")
