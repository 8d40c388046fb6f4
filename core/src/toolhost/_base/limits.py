"""A host's limits, and their defaults."""

import math
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Limits:
    """Each is a key of `toolhost.toml` and an argument of `Host`. Its metadata has its bounds, in pydantic's words."""

    timeout: float = field(default=30, metadata={"gt": 0})
    hook_timeout: float = field(default=10, metadata={"gt": 0})
    max_result_chars: int = field(default=20_000, metadata={"ge": 100})
    max_argument_bytes: int = field(default=1_000_000, metadata={"ge": 1})
    max_argument_depth: int = field(default=64, metadata={"ge": 1, "le": 150})
    max_threads: int = field(default=32, metadata={"ge": 1})
    memory_limit_mb: int = field(default=1024, metadata={"ge": 64})
    log_max_bytes: int | None = field(default=None, metadata={"ge": 1})
    log_keep: int = field(default=5, metadata={"ge": 1})


def is_positive(value: object) -> bool:
    """Say whether `value` is a finite number above zero."""
    return isinstance(value, int | float) and not isinstance(value, bool) and 0 < value < math.inf
