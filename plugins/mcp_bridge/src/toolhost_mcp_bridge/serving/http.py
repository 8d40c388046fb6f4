"""The ASGI app: its routes, and CORS."""

from starlette.applications import Starlette
from starlette.middleware import Middleware
from starlette.middleware.cors import CORSMiddleware
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route
from starlette.types import ASGIApp, Receive, Scope, Send

from toolhost_mcp_bridge.serving.endpoint import McpEndpoint
from toolhost_mcp_bridge.serving.oauth import METADATA_PATH


def build_app(endpoint: McpEndpoint, *, standing_streams: bool = False) -> Starlette:
    """Serve /mcp, /health and the OAuth metadata. GET is for `standing_streams`, which carry news outside a call."""

    async def health(request: Request) -> Response:
        return JSONResponse({"status": "ok"})

    async def metadata(request: Request) -> Response:
        resource = endpoint.access.resource
        return JSONResponse(resource.metadata(request)) if resource else Response("Not Found", 404)

    routes = [
        Route("/mcp", endpoint, methods=["GET", "POST", "DELETE"] if standing_streams else ["POST", "DELETE"]),
        Route("/health", health),
        Route(METADATA_PATH, metadata),
        Route(METADATA_PATH + "/{resource:path}", metadata),
    ]
    return Starlette(routes=routes, middleware=[Middleware(_Cors, endpoint)], lifespan=endpoint.lifespan)


def with_shortcut(app: Starlette, endpoint: McpEndpoint) -> ASGIApp:
    """Take a program's POST straight to the endpoint. No page sent it, and nothing caches it, so it needs no CORS."""

    async def serve(scope: Scope, receive: Receive, send: Send) -> None:
        is_post = scope.get("method") == "POST" and scope["path"] == "/mcp"
        await (endpoint if is_post and b"origin" not in dict(scope["headers"]) else app)(scope, receive, send)

    return serve


class _Cors(CORSMiddleware):
    def __init__(self, app: ASGIApp, endpoint: McpEndpoint) -> None:
        super().__init__(
            app,
            allow_methods=["GET", "POST", "DELETE"],
            allow_headers=["*"],  # A tool can have headers of its own, as Mcp-Param-NAME.
            expose_headers=["Mcp-Session-Id", "WWW-Authenticate"],
            allow_private_network=True,
        )
        self._endpoint = endpoint

    def is_allowed_origin(self, origin: str) -> bool:
        return self._endpoint.access.shares_with(origin)
