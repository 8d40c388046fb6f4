"""What a call goes through: the gate, which a host's views share."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Literal

from toolhost._audit.writer import AuditLog
from toolhost._base.answers import Approved, Pending
from toolhost._base.limits import Limits
from toolhost._execution.runner import Runner
from toolhost._gate.catalog import Catalog
from toolhost._gate.ledger import LedgerPart
from toolhost._plugins.hooks import Hook
from toolhost._plugins.loading import Plugin
from toolhost._tools.call import Call
from toolhost._tools.services import Services

Answer = bool | Approved | Pending | Literal["pending"]
Approver = Callable[[Call], Answer | Awaitable[Answer]]


@dataclass(frozen=True, slots=True)
class PluginApprover:
    """The plugin that `approver` names: its `hook`, or else the `problem` that keeps it from being asked."""

    name: str
    hook: Hook | None
    problem: str | None


@dataclass(frozen=True, slots=True)
class Gate:
    """A host's tools and rules. A reload makes a new one, and each call keeps the one that it began with.

    While a required plugin is out of order, `missing_plugins` says so. `now` is a time that a test has pinned.
    """

    catalog: Catalog
    limits: Limits
    repair: bool
    mask: frozenset[str]
    services: Services
    now: float | None
    approver: Approver | PluginApprover | None
    plugins: list[Plugin]
    missing_plugins: list[str]
    arrival_hooks: list[Hook]
    before_hooks: list[Hook]
    reserve_hooks: list[Hook]
    wrappers: list[Hook]
    screens: list[Hook]
    text_masks: list[Hook]
    after_hooks: list[Hook]
    wait_hooks: list[Hook]
    ledger: LedgerPart
    runner: Runner
    log: AuditLog
