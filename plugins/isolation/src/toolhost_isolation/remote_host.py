"""`Inject[Host]` inside a worker process, and the host's side of it."""

import asyncio
from collections.abc import Callable
from typing import Any, Self

import cloudpickle

from toolhost import Host
from toolhost_isolation.messages import HostRequest


class RemoteHost:
    """Stands for the caller's view. Each use is sent to the host, so a nested call takes the one gate."""

    def __init__(self, ask: Callable[[HostRequest], Any], scopes: tuple[dict[str, Any], ...] = ()) -> None:
        self._ask, self._scopes = ask, scopes

    def scoped(self, **options: Any) -> "RemoteHost":
        """Narrow the view."""
        return RemoteHost(self._ask, (*self._scopes, options))

    def __getattr__(self, member: str) -> Any:
        if member.startswith("_") or not hasattr(Host, member):
            raise AttributeError(f"a Host has no {member}")
        if isinstance(getattr(Host, member), property):
            return self._ask(HostRequest(self._scopes, member, None))
        if member in ("adispatch", "arespond", "aclose"):
            return lambda *args, **kwargs: asyncio.to_thread(getattr(self, member[1:]), *args, **kwargs)
        return lambda *args, **kwargs: self._ask(HostRequest(self._scopes, member, (args, kwargs)))

    # As for any view, leaving a `with` block closes nothing.
    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        pass

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exception: object) -> None:
        pass


def answer(request: HostRequest, view: Host) -> bytes:
    """Do in the host what a worker asked of its view."""
    try:
        for options in request.scopes:
            view = view.scoped(**options)
        value = getattr(view, request.member)
        if request.arguments:
            value = value(*request.arguments[0], **request.arguments[1])
        pickled: bytes = cloudpickle.dumps((value, None))
    except Exception as error:
        pickled = cloudpickle.dumps((None, error))
    return pickled
