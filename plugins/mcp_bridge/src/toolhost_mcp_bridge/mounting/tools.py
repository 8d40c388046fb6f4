"""A trusted server's record, as toolhost tools. This module does not import the SDK.

Its resources, prompts and completions are tools too, so that they take the same gate, but they are not listed.
"""

import hashlib
import re
from collections import Counter
from collections.abc import Awaitable, Callable, Collection, Iterator
from fnmatch import fnmatchcase
from typing import Any

from toolhost import Call, Host, Inject, Settings, Tool, ToolError
from toolhost_mcp_bridge.mounting.connections import Connection, connection_type
from toolhost_mcp_bridge.mounting.flight import LOG_MESSAGES, Flight, Server
from toolhost_mcp_bridge.mounting.offer import Json
from toolhost_mcp_bridge.mounting.schemas import ADDRESS, COMPLETION, NOTHING, gate_schema, prompt_schema
from toolhost_mcp_bridge.mounting.trust import Mount
from toolhost_mcp_bridge.passing import META_KEY, PEER, Reply
from toolhost_store import whose

_DEFINITION_KEY = "toolhost/mcp"  # The providers plugin reads it for the format `mcp`.


def mounted_tools(settings: Settings) -> list[Tool[..., Any]]:
    """Make the tools of each trusted server from its record."""
    tools = []
    servers = _trusted_servers(settings)
    prompt_names = Counter(_prefix(each.mount) + name for each in servers for name in each.record.offer.prompts)
    for server in servers:
        mount, offer = server.mount, server.record.offer
        tools += [_mounted(server, name) for name in offer.tools]
        tools += _beyond_tools(server)
        for name in offer.prompts:
            known_as = _prefix(mount) + name
            tools.append(_prompt(server, name, known_as if prompt_names[known_as] == 1 else f"{mount.name}/{name}"))
        for pattern in mount.server.read_only:
            if not any(fnmatchcase(name, pattern) for name in offer.tools):
                settings.warn(
                    f"read_only pattern {pattern} matches no tool of {mount.name}; use the server's own names"
                )
    return tools


def label_of(mount: Mount, mounts: Collection[Mount]) -> str:
    """Give what the names of a server's unlisted tools begin with: its prefix, unless that could be another's too."""
    taken = {label for other in mounts if other is not mount for label in (_prefix(other), f"{other.name}_")}
    return _prefix(mount) if _prefix(mount) not in {"", *taken} else f"{mount.name}_"


def _trusted_servers(settings: Settings) -> list[Server]:
    mounts, trusted = Mount.all(settings).values(), []
    for mount in mounts:
        if record := mount.recorded():
            trusted.append((mount, record))
        else:
            settings.warn(
                f"the server {mount.name} is not trusted yet; review it with: toolhost mcp trust {mount.name}"
            )
    offers = [record.offer for _, record in trusted if "resources" in record.offer.features]
    users = Counter(scheme for offer in offers for scheme in offer.schemes)
    servers = []
    for mount, record in trusted:
        kept = [scheme for scheme in record.offer.schemes if users[scheme] == 1] if len(offers) > 1 else None
        servers.append(Server(mount, record, label_of(mount, mounts), kept))
    return servers


def portable_name(prefix: str, name: str) -> str:
    """Name a foreign tool as every provider allows. One that had to change gets a digest, to stay distinct."""
    full = prefix + name
    plain = re.sub(r"[^A-Za-z0-9_-]", "_", full)
    if not re.match(r"[A-Za-z_]", plain):
        plain = f"_{plain}"
    if plain == full and len(full) <= 64:
        return full
    return f"{plain[:57]}_{hashlib.sha256(name.encode(errors='surrogatepass')).hexdigest()[:6]}"


def _prefix(mount: Mount) -> str:
    prefix = mount.server.prefix
    if prefix is None:
        return f"{mount.name}_"
    return f"{prefix}_" if prefix[-1:].isalnum() else prefix


def _mounted(server: Server, name: str) -> Tool[..., Any]:
    mount, trusted = server.mount, server.record.offer.tools[name]
    schema, known_as = gate_schema(trusted["inputSchema"]), portable_name(_prefix(mount), name)
    definition = {key: value for key, value in trusted.items() if key not in ("description", "inputSchema")}
    own: Json = {"name": known_as, "definition": definition}
    if schema != trusted["inputSchema"]:  # The gate's schema is reworded, and a client gets the server's.
        own |= {"schema": schema, "inputSchema": trusted["inputSchema"]}
    return Tool(
        known_as,
        trusted.get("description", ""),
        _sender(server, "tools/call", lambda arguments: {"name": name, "arguments": arguments}),
        schema,
        read_only=mount.is_read_only(name, trusted),
        output_schema=trusted.get("outputSchema"),
        **_options(server, {}, {_DEFINITION_KEY: own}),
    )


def _beyond_tools(server: Server) -> Iterator[Tool[..., Any]]:
    offer = server.record.offer
    if "resources" in offer.features:
        templates = [{**each, "uriTemplate": server.address(uri)} for uri, each in offer.templates.items()]
        yield _unlisted(server, "resources/list", NOTHING, templates=templates)
        yield _unlisted(server, "resources/read", ADDRESS, kept=server.kept, schemes=offer.schemes)
    if "subscribe" in offer.features:
        yield _unlisted(server, "resources/subscribe", ADDRESS)
    if "completions" in offer.features:
        yield _unlisted(server, "completion/complete", COMPLETION)
    if "logging" in offer.features:  # It is never called, but gives allow and deny a name for them.
        yield _unlisted(server, LOG_MESSAGES, NOTHING).replace(func=_only_a_name)


def _prompt(server: Server, name: str, known_as: str) -> Tool[..., Any]:
    trusted = server.record.offer.prompts[name]
    tool = _unlisted(server, "prompts/get", prompt_schema(trusted), name=name, definition={**trusted, "name": known_as})
    send = _sender(server, "prompts/get", lambda arguments: {"name": name, "arguments": arguments})
    return tool.replace(name=f"{server.label}prompts/{portable_name('', name)}", func=send)


def _unlisted(server: Server, method: str, schema: Json, **told: Any) -> Tool[..., Any]:
    return Tool(
        server.label + method,
        f"MCP's {method}, for the server {server.mount.name}.",
        _sender(server, method, dict),
        schema,
        read_only=True,
        listed=False,
        **_options(server, {"method": method, **told}, {}),
    )


def _only_a_name() -> None:
    raise ToolError("a server's log messages go to the client whose call they belong to, and can't be fetched")


def _options(server: Server, told: Json, meta: Json) -> Json:
    table, instructions = server.mount.server, server.record.offer.instructions
    meta = {META_KEY: {"server": server.mount.name, "instructions": instructions, **told}, **meta}
    if table.credential:
        meta["toolhost/credential"] = table.credential
    return {"private": table.private, "timeout": table.timeout, "meta": meta, "fill_defaults": False}


def _sender(server: Server, method: str, params_of: Callable[[Json], Json]) -> Callable[..., Any]:
    """Make the function that sends a call's arguments as a request."""
    mount, record = server.mount, server.record

    async def forward(link: Connection, call: Call, host: Host, credential: Any, arguments: Json) -> Any:
        if record.launch != mount.launch:
            mount.refuse_changes(f"the server {mount.name}", record.launch, mount.launch)
        peer = PEER.get()
        if peer and (call.is_lookup or call.caller != peer.caller):  # Such a call is not the client's to see.
            peer = None
        who, owner = whose(call.caller, call.attributes, host), _owner(mount, call, host, credential)
        reply = await link.send(Flight(server, method, params_of(arguments), call, peer, who, owner, credential))
        if not isinstance(reply, Reply):
            return reply
        if peer and not (credential and reply.holds_more and _quotes_a_secret(reply, call)):
            peer.replies[call.id] = reply
        if reply.error is not None:
            raise ToolError(reply.error)
        return reply.value

    return _injecting(mount, forward)


def _injecting(mount: Mount, forward: Callable[..., Awaitable[Any]]) -> Callable[..., Any]:
    """Make a tool's function. The odd names leave every ordinary one free for the server's own parameters."""
    server = mount.server

    async def plain(
        _toolhost_link: Any, _toolhost_call: Inject[Call], _toolhost_host: Inject[Host], **arguments: Any
    ) -> Any:
        return await forward(_toolhost_link, _toolhost_call, _toolhost_host, None, arguments)

    async def with_credential(
        _toolhost_link: Any,
        _toolhost_call: Inject[Call],
        _toolhost_host: Inject[Host],
        _toolhost_credential: Any,
        **arguments: Any,
    ) -> Any:
        return await forward(_toolhost_link, _toolhost_call, _toolhost_host, _toolhost_credential, arguments)

    function: Callable[..., Any] = plain
    injected = {"_toolhost_link": connection_type(mount.name)}
    if server.credential:
        from toolhost_identity import credential_type

        function, injected["_toolhost_credential"] = with_credential, credential_type(server.credential)
    for parameter, kind in injected.items():
        function.__annotations__[parameter] = Inject[kind]  # type: ignore[misc, valid-type]
    return function


def _owner(mount: Mount, call: Call, host: Host, credential: Any) -> str | None:
    """A connection keeps state, so one that has had a caller's own token or roots is theirs, whatever `per` says."""
    owner: str | None = credential and credential.owner
    if not owner and (mount.server.per == "caller" or (mount.server.roots and call.caller)):
        from toolhost_identity import owner_of

        owner = owner_of(host, call.caller, call.attributes)
    return owner


def _quotes_a_secret(reply: Reply, call: Call) -> bool:
    """The gate masks a token in the value, but a client would also get the parts of the reply that the value lacks."""
    text = reply.original.model_dump_json()
    return call.scrub(text) != text
