"""Sending a client's user to the link at which they connect an account, by URL elicitation."""

import os
from typing import Any

from mcp import types
from mcp.server import ServerRequestContext
from mcp.shared.exceptions import UrlElicitationRequiredError
from mcp.types.version import MODERN_PROTOCOL_VERSIONS

_REQUEST = "connect"


def ask_to_connect(
    context: ServerRequestContext[Any], params: types.InputResponseRequestParams, tool: str, credential: str, link: str
) -> types.InputRequiredResult | None:
    """Return or raise the request, as the revision has it. None leaves the client with the error, which has the link.

    A client that has answered is not asked again, since it would go round for as long as its user takes.
    """
    capabilities = context.session.client_capabilities
    if not (capabilities and capabilities.elicitation and capabilities.elicitation.url is not None):
        return None
    message = f"Connect your {credential} account, so that {tool} can act as you."
    if context.protocol_version not in MODERN_PROTOCOL_VERSIONS:
        asked = types.ElicitRequestURLParams(message=message, url=link, elicitation_id=os.urandom(8).hex())
        raise UrlElicitationRequiredError([asked], f"{tool} did not run. {message} Open {link}")
    if _REQUEST in (params.input_responses or {}):
        return None
    request = types.ElicitRequest(params=types.ElicitRequestURLParams(message=message, url=link))
    return types.InputRequiredResult(input_requests={_REQUEST: request})
