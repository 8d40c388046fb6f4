"""The host: tools behind the gate."""

import os
import weakref
from collections.abc import Callable, Iterable, Mapping
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from toolhost._audit.file import DEFAULT_NAME
from toolhost._base.errors import ConfigError
from toolhost._base.json_data import json_object
from toolhost._base.limits import Limits
from toolhost._config.finding import Search
from toolhost._config.settings import Settings
from toolhost._execution.waiting import run_blocking
from toolhost._gate.batch import Batch, OnResult
from toolhost._gate.building import checked_approver, with_lists
from toolhost._gate.catalog import Filter, Patterns, usable_tools
from toolhost._gate.dispatch import check, dispatch
from toolhost._gate.forwarding import follow_forwarder
from toolhost._gate.gate import Approver, Gate, PluginApprover
from toolhost._gate.hook_calls import masked_text, tell_progress
from toolhost._gate.record import Record
from toolhost._gate.reloading import CurrentGate
from toolhost._gate.view import View
from toolhost._plugins.installation import Installation
from toolhost._registry import ToolRegistry
from toolhost._results.result import Result, encode
from toolhost._secrets.secrets import Secrets
from toolhost._tools.call import Call, OnProgress, host_for
from toolhost._tools.services import Service, ready_made
from toolhost._tools.signature import Inject
from toolhost._tools.tool import AnyTool, binding_of
from toolhost._tools.tool_info import ToolInfo

if TYPE_CHECKING:
    from asyncio import AbstractEventLoop

_Arguments = Mapping[str, Any] | str | bytes | None
_Path = str | os.PathLike[str]


class Host:
    """Takes every call through one gate: allowlist, validation, approval, a deadline, and a line in the log.

    Args:
        tools: Tools, or a `ToolRegistry`. Each is checked now.
        allow: Patterns of the tools that may be listed and run. None allows all.
        approver: Asked before a tool that is not read-only runs. It gets the `Call`, and answers True, False,
            `Approved`, `Pending` or "pending"; it may be async. A string names the plugin to ask. Without one, such
            tools are refused.
        services: Values for `Inject[...]`, by type. They override the plugins'.
        log: The audit log's path, or "-" for standard error.
        repair: Mend arguments where nothing is lost, such as "10" for an integer.
        deny: Patterns that win over `allow`.
        auto_approve: Patterns of tools that need no approval.
        isolate: Patterns of tools to run in a worker process.
        plugins: Modules or objects that implement hooks, for use without packaging.
        require: Plugins without which no call runs.
        mask: More words that make a key secret in the log.
        log_max_bytes: The size at which the log is set aside and a new one begun. None lets it grow.
        log_keep: How many of the files that were set aside to keep.
        limits: `timeout`, `hook_timeout`, `max_result_chars`, `max_argument_bytes`, `max_argument_depth`,
            `max_threads` and `memory_limit_mb`, as in `toolhost.toml`.
    """

    def __init__(
        self,
        tools: Iterable[AnyTool] | ToolRegistry = (),
        allow: Patterns | None = None,
        approver: Approver | str | None = None,
        services: Mapping[Any, Any] | None = None,
        log: _Path = DEFAULT_NAME,
        repair: bool = True,
        *,
        deny: Patterns = (),
        auto_approve: Patterns = (),
        isolate: Patterns = (),
        plugins: Iterable[object] = (),
        require: Iterable[str] = (),
        mask: Iterable[str] = (),
        log_max_bytes: int | None = None,
        log_keep: int = Limits.log_keep,
        **limits: float,
    ) -> None:
        lists = {"allow": allow, "deny": deny, "auto_approve": auto_approve, "isolate": isolate}
        checks = {"approver": approver, "repair": repair, "plugins": plugins, "require": require, "mask": mask}
        logging = {"log": log, "log_max_bytes": log_max_bytes, "log_keep": log_keep}
        self._open(installation_for({"tools": tools, "services": services, **lists, **checks, **logging, **limits}))

    def _open(self, installation: Installation) -> None:
        self._current = CurrentGate(installation, [HOST_SERVICE])
        allow = installation.narrowing()
        self._view = View(filters=() if allow is None else (Filter(allow),))
        self._root: Host | None = None
        weakref.finalize(self, _close, self._current)  # This closes a host that is dropped, or is still open at exit.

    @classmethod
    def _of(cls, installation: Installation) -> Self:
        host = cls.__new__(cls)
        host._open(installation)
        return host

    @classmethod
    def from_plugins(cls, config: _Path | None = None, *, load: Iterable[_Path] = (), **options: Any) -> "Host":
        """Build a host from the installed plugins and `toolhost.toml`.

        Args:
            config: The configuration file. Without it: TOOLHOST_CONFIG, else the nearest toolhost.toml.
            load: Python files whose tools to add, besides those of the file's `load`.
            options: Arguments of `Host`, in place of the file's keys. `allow` and `deny` only narrow the file's,
                and `require` and `mask` add to them.
        """
        return cls._of(installation_for(options, Search.here(config), load))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self.aclose()

    def close(self) -> None:
        """Close the services, workers and log. Closing a view from `scoped` does nothing."""
        if self._root is None:
            _close(self._current)

    async def aclose(self) -> None:
        """Do what `close` does, and wait for the async services of this event loop to close."""
        import asyncio

        if self._root is None:
            await _aclose(self._current.gate, asyncio.get_running_loop())

    def reload(self) -> None:
        """Read the tools, plugins and configuration again, for this host and all its views.

        New calls see the new tools, and calls in flight finish with the old. If it fails, it raises `ToolhostError`,
        and nothing changes. The log stays where it is.
        """
        self._current.reload()

    @property
    def tools(self) -> dict[str, AnyTool]:
        """The allowed tools that are listed, by name."""
        return _tools_of(self._view.listed(self._current.gate.catalog))

    @property
    def offered_tools(self) -> dict[str, AnyTool]:
        """The tools that a model is told of, by name: the allowed ones, less those that another tool stands for."""
        return _tools_of(self._offered)

    @property
    def unlisted_tools(self) -> dict[str, AnyTool]:
        """The allowed tools that have `listed=False`, by name. `dispatch` runs them, but no model's call does."""
        return _tools_of(self._view.unlisted(self._current.gate.catalog))

    @property
    def all_tools(self) -> dict[str, AnyTool]:
        """The allowed tools, listed or not, by name."""
        return self.tools | self.unlisted_tools

    @property
    def withheld_tools(self) -> list[ToolInfo]:
        """The tools that `allow`, `deny` or this view keep out, for a report on access."""
        return self._view.withheld(self._current.gate.catalog)

    def tool_info(self, name: str) -> ToolInfo:
        """Say who owns an allowed tool, and how this host runs it. Any other name is a `KeyError`."""
        if info := self._view.find(name, self._current.gate.catalog):
            return info
        raise KeyError(name)

    @property
    def caller(self) -> str | None:
        """Whose view this is, so that what a plugin keeps for one caller is not handed to another."""
        return self._view.caller

    @property
    def session(self) -> str | None:
        """The session that `scoped` gave this view, if any."""
        return self._view.session

    @property
    def has_approver(self) -> bool:
        """Whether the user has chosen an approver, be it a function or a plugin. A front end must not replace it."""
        return (self._view.approver or self._current.gate.approver) is not None

    @property
    def approver_plugin(self) -> str | None:
        """The plugin that is asked for approval, if one is. A front end then leaves out its own way of asking."""
        approver = self._view.approver or self._current.gate.approver
        return approver.name if isinstance(approver, PluginApprover) else None

    @property
    def log_path(self) -> Path | None:
        """The audit log's file; None if it goes to standard error."""
        return self._current.gate.log.file.path

    @property
    def max_result_chars(self) -> int:
        """The length at which a result's text is cut, for a tool that would rather choose what to leave out."""
        return self._current.gate.limits.max_result_chars

    def settings(self, plugin: str) -> Settings:
        """Give the table that a plugin was loaded with; an empty one if this host does not have it."""
        tables = {loaded.name: loaded.settings for loaded in self._current.gate.plugins}
        # A plugin whose module was handed over goes by that module's name.
        table = tables.get(plugin, tables.get(f"toolhost_{plugin}"))
        return Settings(name=plugin, folder=self._current.folder) if table is None else table

    def given(self, kind: Any) -> list[Any]:
        """List the ready-made values that `services=` gave for a type: the host's, and then those of each view."""
        return ready_made(kind, [*self._current.gate.services.by_type.values(), *self._view.services])

    def scoped(
        self,
        *,
        allow: Patterns | None = None,
        private: bool = True,
        approver: Approver | None = None,
        source: str | None = None,
        log_fields: Mapping[str, Any] | None = None,
        caller: str | None = None,
        attributes: Mapping[str, Any] | None = None,
        session: str | None = None,
        services: Mapping[Any, Any] | None = None,
        before_run: Callable[[Call], object] | None = None,
    ) -> "Host":
        """Make a cheap view for one caller. It shares the tools and the log, and can't allow what this host doesn't.

        Args:
            allow: Keep only the tools that match.
            private: False leaves out the private tools.
            approver: Whom to ask, for this caller.
            source: The log's `source`.
            log_fields: More fields for each of its audit lines. They are masked and cut like arguments.
            caller: Who is calling, for hooks, tools and the log.
            attributes: JSON data about the caller, such as a role, for hooks and tools.
            session: The conversation or run that its calls belong to, for hooks, tools and the log.
            services: Values for `Inject[...]` that only this view's calls get.
            before_run: Called with each call that is admitted and approved. It may be async, and the call waits for it
                without limit. It refuses by raising `ToolError`.
        """
        view = self._view.narrowed(
            allow=allow,
            private=private,
            approver=checked_approver(approver),
            source=source,
            log_fields=log_fields,
            caller=caller,
            attributes=attributes,
            session=session,
            services=services,
            before_run=before_run,
        )
        return self._with(view)

    def dispatch(
        self,
        name: str,
        arguments: _Arguments = None,
        *,
        on_progress: OnProgress | None = None,
        idempotency_key: str | None = None,
    ) -> Result:
        """Run one call, given as JSON text or a mapping. It returns a result whatever the model or the tool does.

        `on_progress(done, total, message)` is called from wherever the tool runs. `idempotency_key` names the request,
        so that a write runs once, and a repeat gets its result.
        """
        return run_blocking(dispatch(self._record(None, name, arguments, idempotency_key, on_progress)))

    async def adispatch(
        self,
        name: str,
        arguments: _Arguments = None,
        *,
        on_progress: OnProgress | None = None,
        idempotency_key: str | None = None,
    ) -> Result:
        """Do what `dispatch` does, on asyncio. An async tool runs on the caller's loop."""
        import asyncio

        return await dispatch(self._record(asyncio.get_running_loop(), name, arguments, idempotency_key, on_progress))

    def check(
        self, name: str, arguments: _Arguments = None, *, hooks: bool = False, edit: Mapping[str, Any] | None = None
    ) -> Result:
        """Try a call against the allowlist and the schema. Nothing runs or is logged.

        The `value` is what `call.arguments` would be, and `meta` has the call's `tool` and `fingerprint`. With
        `hooks`, the `before_call` hooks may refuse it too; this blocks while they decide, their look-ups do run, and
        `meta["hooks"]` has each one's `plugin`, `answer` and `reason`. `edit` is a person's version of that value: the
        edited call is then tried, and `meta` has the `sent_arguments` to make it with.
        """
        return check(self._record(None, name, arguments), hooks=hooks, edit=edit)

    def masked(self, data: Mapping[str, Any], tool: AnyTool | None = None) -> dict[str, Any]:
        """Copy a JSON object with its secrets masked as for an approver. It may be a `tool`'s arguments."""
        plain, mask = json_object(data, "the data to mask", ConfigError), self._current.gate.mask
        if tool and (info := self._current.gate.catalog.allowed.get(tool.name)) and info.tool is tool:
            tool = info.whole  # A reshaped tool's schema may lack a secret field.
        secrets = binding_of(tool).secret_fields.find(plain, mask) if tool else Secrets(plain, mask=mask)
        masked: dict[str, Any] = secrets.masked_whole(plain)
        return masked

    def write_log(self, event: str, **fields: Any) -> None:
        """Write a line about something that is not a call, such as a decision. Its fields are masked and cut."""
        if event in ("tool_call", "tool_started") or fields.keys() & {"v", "timestamp"}:
            raise ConfigError("the host writes v, timestamp and the lines of calls itself; choose another name")
        gate, plain = self._current.gate, encode(fields).value
        gate.log.write(event, Secrets(plain, mask=gate.mask).masked(plain))

    def tool_definitions(self, format: str, strict: bool = False) -> list[dict[str, Any]]:
        """Write the offered tools as a provider's `tools` list. The names are in `toolhost.formats.FORMATS`."""
        from toolhost.formats import definitions

        usable = usable_tools(self._offered.values(), offered=True)
        return definitions([info.tool for info in usable], format, strict)

    def respond(
        self,
        reply: object,
        format: str,
        *,
        on_result: OnResult | None = None,
        idempotency_key: str | None = None,
        history: Iterable[object] = (),
    ) -> list[dict[str, Any]]:
        """Run the calls in a model's reply. Return the messages to append: the reply's own, then the results.

        `reply` is a whole response or a bare assistant message, as a dict or an SDK object, or what `read_reply` made
        of one. `on_result(call, result)` hears of each call as it ends, cancelled ones too. Each call gets a key of its
        own, made of `idempotency_key`, its tool and its arguments. Given `history`, the messages so far, a call whose
        id is already there gets a new one.
        """
        return run_blocking(self._respond(None, reply, format, history, on_result, idempotency_key))

    async def arespond(
        self,
        reply: object,
        format: str,
        *,
        on_result: OnResult | None = None,
        idempotency_key: str | None = None,
        history: Iterable[object] = (),
    ) -> list[dict[str, Any]]:
        """Do what `respond` does, on asyncio."""
        import asyncio

        return await self._respond(asyncio.get_running_loop(), reply, format, history, on_result, idempotency_key)

    @property
    def _offered(self) -> Mapping[str, ToolInfo]:
        catalog = self._current.gate.catalog
        return catalog.in_definitions(self._view.listed(catalog))

    def _masked_text(self, text: str) -> str:
        """Serve `Call.masked_text`, in a tool's own view."""
        assert self._view.parent is not None
        return masked_text(self._view.parent, text)

    def _with(self, view: View) -> "Host":
        narrowed = object.__new__(type(self))  # A call may make several views, and `copy` takes five times as long.
        vars(narrowed).update(vars(self))
        narrowed._root, narrowed._view = self._root or self, view
        return narrowed

    def _record(
        self,
        loop: "AbstractEventLoop | None",
        name: str,
        arguments: _Arguments,
        key: str | None = None,
        on_progress: OnProgress | None = None,
        *,
        in_reply: bool = False,
    ) -> Record:
        gate = self._current.gate
        record = Record(self, gate, self._view, loop, name, arguments, "all" if gate.repair else "none", key)
        if in_reply:
            # Strict mode has the model send null for what it leaves out, so that much is read even with repair off.
            record.repair, record.listed_only = "all" if gate.repair else "nulls", True
        if on_progress:
            record.call._on_progress = partial(tell_progress, record, on_progress)
        if record.call.tool in gate.catalog.forwarders:
            follow_forwarder(record)
        return record

    async def _respond(
        self,
        loop: "AbstractEventLoop | None",
        reply: object,
        format: str,
        history: Iterable[object],
        on_result: OnResult | None,
        key: str | None,
    ) -> list[dict[str, Any]]:
        from toolhost.formats import read_reply

        parsed = read_reply(reply, format, history=history)
        if key is None and self._current.gate.ledger.is_named:
            key = parsed._own_key()
        records = [self._record(loop, call.name, call.arguments, key, in_reply=True) for call in parsed.calls]
        return parsed.with_results(await Batch(parsed, records, on_result).run(blocking=loop is None))


def _tools_of(infos: Mapping[str, ToolInfo]) -> dict[str, AnyTool]:
    return {name: info.tool for name, info in infos.items()}


def _callers_view(call: Inject[Call]) -> Host:
    view: Host = host_for(call)
    return view


HOST_SERVICE = Service(Host, _callers_view)


def installation_for(
    options: Mapping[str, Any], search: Search | None = None, load: Iterable[_Path] = ()
) -> Installation:
    """Keep the arguments of `Host` in a form that each reload can read again."""
    given, tools = with_lists(options), options.get("tools", ())
    given["tools"] = tools if isinstance(tools, ToolRegistry) else ToolRegistry(tools)
    given["plugins"] = list(options.get("plugins", ()))
    if given.get("approver") is None:
        given.pop("approver", None)
    return Installation(given, search, [Path(file).absolute() for file in load])


def _close(current: CurrentGate) -> None:
    run_blocking(_aclose(current.gate, None))


async def _aclose(gate: Gate, loop: "AbstractEventLoop | None") -> None:
    await gate.runner.close(loop)
    gate.log.file.close()
