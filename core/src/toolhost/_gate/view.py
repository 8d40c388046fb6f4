"""One caller's view of a gate."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from toolhost._base.errors import ConfigError
from toolhost._base.json_data import json_object
from toolhost._gate.catalog import Catalog, Filter, Patterns, as_patterns
from toolhost._gate.gate import Approver
from toolhost._results.result import encode
from toolhost._tools.call import OWN_FIELDS, Call
from toolhost._tools.services import Service, as_services, pinned_now
from toolhost._tools.tool_info import ToolInfo

if TYPE_CHECKING:
    from toolhost._gate.record import Record


@dataclass
class View:
    """Who is calling, what they may do, and how it is logged.

    A tool's own view has that tool's call: the `parent` record, and the `parent_call` that its run was given.
    """

    filters: tuple[Filter, ...] = ()
    approver: Approver | None = None
    source: str = "python"
    log_fields: dict[str, Any] = field(default_factory=dict)
    caller: str | None = None
    session: str | None = None
    attributes: dict[str, Any] = field(default_factory=dict)
    services: tuple[Service, ...] = ()
    now: float | None = None
    parent: "Record | None" = None
    parent_call: Call | None = None
    before_run: tuple[Callable[[Call], object], ...] = ()

    def narrowed(
        self,
        *,
        allow: Patterns | None,
        private: bool,
        approver: Approver | None,
        source: str | None,
        log_fields: Mapping[str, Any] | None,
        caller: str | None,
        attributes: Mapping[str, Any] | None,
        session: str | None,
        services: Mapping[Any, Any] | None,
        before_run: Callable[[Call], object] | None,
    ) -> "View":
        """Make the view that `Host.scoped` describes."""
        if log_fields and (taken := OWN_FIELDS & log_fields.keys()):
            raise ConfigError(f"log_fields can't set {min(taken)}, which the host writes itself; choose another name")
        for label, name in (("caller", caller), ("session", session)):
            if name is not None and not (isinstance(name, str) and name):
                raise ConfigError(f"{label} must be a string that is not empty, such as str(some_id); got {name!r}")
        narrowing = Filter(None if allow is None else as_patterns(allow), private)
        added = as_services(services)
        return self.changed(
            filters=self.filters if allow is None and private else (*self.filters, narrowing),
            approver=approver or self.approver,
            source=source or self.source,
            log_fields={**self.log_fields, **encode(log_fields).value} if log_fields else self.log_fields,
            caller=caller or self.caller,
            session=session or self.session,
            attributes={**self.attributes, **json_object(attributes, "attributes", ConfigError)},
            services=(*self.services, *added),
            now=pinned_now(added) or self.now if added else self.now,
            before_run=(*self.before_run, before_run) if before_run else self.before_run,
        )

    def changed(self, **fields: Any) -> "View":
        """Copy the view with some fields changed. A call may make several, and `replace` takes five times as long."""
        view = object.__new__(View)
        view.__dict__ = self.__dict__ | fields
        return view

    def listed(self, catalog: Catalog) -> Mapping[str, ToolInfo]:
        """Give the catalog's listed tools that this caller may use."""
        if not self.filters:
            return catalog.listed
        last = self.filters[-1]  # Views that only add a caller or a parent share it, and so its work.
        known = last.kept
        if known is None or known[0] is not catalog:
            kept = list(catalog.listed.values())
            for narrowing in self.filters:
                kept = narrowing.narrow(kept)
            known = last.kept = (catalog, {info.tool.name: info for info in kept})
        return known[1]

    def unlisted(self, catalog: Catalog) -> Mapping[str, ToolInfo]:
        """Give the catalog's unlisted tools that this caller may use."""
        return {name: info for name, info in catalog.unlisted.items() if self._may(info, catalog)}

    def withheld(self, catalog: Catalog) -> list[ToolInfo]:
        """Give the tools that the host or this view keeps out."""
        return [info for name, info in (catalog.withheld | catalog.allowed).items() if not self.find(name, catalog)]

    def find(self, name: str, catalog: Catalog, *, listed_only: bool = False) -> ToolInfo | None:
        """Give the tool of that name, if this caller may use it."""
        info = (catalog.listed if listed_only else catalog.allowed).get(name)
        return info if info and (not self.filters or self._may(info, catalog)) else None

    def _may(self, info: ToolInfo, catalog: Catalog) -> bool:
        for narrowing in self.filters:
            if not narrowing.keeps(info):
                return bool(info.tool.stands_for) and info.tool.name in self.listed(catalog)
        return True
