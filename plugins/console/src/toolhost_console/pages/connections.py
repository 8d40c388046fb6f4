"""Connections: the accounts elsewhere in which tools act as the person who is signed in."""

from starlette.exceptions import HTTPException
from starlette.responses import Response

from toolhost_console.pages.trips import Trip
from toolhost_console.pages.visit import Visit
from toolhost_console.rendering import link
from toolhost_identity import ProviderError


def index(visit: Visit, status: int = 200, **values: object) -> Response:
    """List what the person has connected, and what they can."""
    connections = visit.console.connections.of(visit.console.owner_of(visit.person))
    return visit.render("connections", status, connections=connections, **values)


def follow_link(visit: Visit) -> Response:
    """Take the link that a call answered with. Anyone else who opens it must not connect an account for its caller."""
    name = _name(visit)
    if visit.request.path_params["owner"] != visit.console.owner_of(visit.person):
        raise HTTPException(
            403,
            f"This link was made for somebody else, and you are signed in as {visit.person.name}. If it is yours, "
            "sign in here with the same account as you make calls with. If you call with a named token or --caller, "
            "ask for a token of this console with the same name.",
        )
    return index(visit, asked_for=name)


def to_provider(visit: Visit) -> Response:
    """Send the browser to the provider. It is a link, since the content policy lets no form lead elsewhere."""
    name = _name(visit)
    if visit.request.headers.get("sec-fetch-site", "none") not in ("none", "same-origin"):
        return index(visit, asked_for=name)  # Another site can't press the button for the person.
    trip = _trip(visit, name)
    return trip.begin(visit.console.connections.begin(name, trip.flow))


def from_provider(visit: Visit) -> Response:
    """Take the provider's answer."""
    console, name = visit.console, _name(visit)
    trip = _trip(visit, name, is_back=True)
    try:
        console.connections.finish(name, console.owner_of(visit.person), trip.flow, visit.query)
    except ProviderError as error:
        return trip.end(index(visit, 400 if error.code else 503, problem=f"{name} was not connected, since {error}."))
    console.host.write_log("connection_added", credential=name, caller=visit.person.name)
    return trip.end(visit.redirect(link("/connections", connected=name)))


def remove(visit: Visit) -> Response:
    """Remove a connection."""
    console, name = visit.console, _name(visit)
    console.connections.remove(name, console.owner_of(visit.person))
    console.host.write_log("connection_removed", credential=name, caller=visit.person.name)
    return visit.redirect("/connections")


def _trip(visit: Visit, name: str, *, is_back: bool = False) -> Trip:
    """Only the session that began a trip can end it."""
    assert visit.session is not None
    return Trip(visit, link("/connections", name, "callback"), bound_to=visit.session.id, is_back=is_back)


def _name(visit: Visit) -> str:
    name: str = visit.request.path_params["name"]
    if name not in visit.console.connections.names:
        raise HTTPException(404, f"There is nothing named {name[:100]} to connect.")
    return name
