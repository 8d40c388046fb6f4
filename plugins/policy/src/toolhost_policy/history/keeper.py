"""Keeping the calls that rules remember. No caller gets a result before its call is in the history."""

from collections.abc import Callable
from functools import partial

from toolhost import Call, ConfigError, Host, Result, ToolError, hookimpl
from toolhost.plumbing import warn
from toolhost_policy.expressions.facts import Facts
from toolhost_policy.expressions.shapes import Shape, shape_of
from toolhost_policy.history.calls import Earlier, History, bounded, kept_under
from toolhost_policy.history.sessions import Sessions
from toolhost_policy.rules.rulebook import Rulebook
from toolhost_policy.settings import PolicySettings
from toolhost_policy.storage import Pruning, Storage
from toolhost_store import Store, StoreError, row_key, whose

_DAY = 24 * 60 * 60
_UNUSABLE = "the store that has its history can't be used; try again later"


class Keeper:
    """One host's histories, and the hooks that add to them. A look-up is in none, since its caller never saw it."""

    def __init__(self, rulebook: Rulebook, storage: Storage, table: PolicySettings) -> None:
        self._rulebook, self._storage = rulebook, storage
        self._sessions = Sessions(table.history_calls, table.history_days * _DAY)
        self.toolhost_tools = [pattern for rule in rulebook.rules for pattern in rule.remember]
        self._pruning = Pruning(self._sessions.prune)

    def history(self, call: Call, host: Host) -> History:
        """Give the history of a call's session."""
        try:
            store, (own, *shared) = self._storage.of(host), _ids_of(call, host)
            return bounded(self._read(store, own), *(self._read(store, id, is_shared=True) for id in shared))
        except (StoreError, ConfigError) as error:
            warn(str(error))
            return History(problem=_UNUSABLE)

    @hookimpl(specname="toolhost_reserve")
    def expect(self, call: Call, host: Host) -> Callable[[Result, str], None] | str | None:
        """Have the call kept if it succeeds. A write does not start unless the store answers."""
        if call.is_lookup:
            return None
        if not call.read_only and self._is_relied_on(call) and self.history(call, host).problem:
            return f"{call.tool} did not run, since {_UNUSABLE}"
        return partial(self._ended, call, host, shape_of(host.tool_info(call.tool).whole))

    @hookimpl(specname="toolhost_screen_result")
    def repeated(self, call: Call, result: Result, host: Host) -> Result:
        """Keep a call whose stored result is given again, as it may be in another session."""
        if "repeat_of" in result.meta and self._rulebook.remembers(call.names, call.plugin):
            self._ended(call, host, shape_of(host.tool_info(call.tool).whole), result, "done")
        return result

    def _read(self, store: Store, id: str, *, is_shared: bool = False) -> History:
        history, is_due = self._sessions.read(store, id)
        if is_due and (is_shared or not history.cut):  # One that can only deny is left to be forgotten.
            self._sessions.mark_in_use(store, id)
        return history

    def _is_relied_on(self, call: Call) -> bool:
        """A rule that only logs must stop nothing."""
        return any(rule.then != "log" and rule.remembers(call.names, call.plugin) for rule in self._rulebook.rules)

    def _ended(self, call: Call, host: Host, shape: Shape, result: Result, effect: str) -> None:
        if not result.ok:
            return
        earlier = Earlier.of(Facts.of(call), call.plugin, call.masked_arguments, shape)
        try:
            store = self._storage.of(host)
            for id in _ids_of(call, host):
                self._sessions.add(store, id, str(result.meta.get("repeat_of", call.id)), earlier)
            self._pruning.now_and_then(store)
        except (StoreError, ConfigError) as error:
            warn(str(error))
            if self._is_relied_on(call):
                raise ToolError(_UNUSABLE) from None


def forget_session(who: Facts, host: Host) -> bool:
    """Delete the history of a caller's session, and say whether there was one."""
    return Sessions.forget(Storage(host.settings("policy")).of(host), _ids_of(who, host)[0])


def _ids_of(call: Call | Facts, host: Host) -> list[str]:
    owner = whose(call.caller, call.attributes, host)
    return [row_key(owner, name) for name in kept_under(call.session)]
