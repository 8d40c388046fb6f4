"""Approvals: what waits, and what was decided."""

from collections.abc import Collection
from typing import Any

from starlette.exceptions import HTTPException
from starlette.responses import Response

from toolhost import ConfigError
from toolhost_approvals import Request, Selection
from toolhost_console.cards import Card
from toolhost_console.forms.edits import edit_fields
from toolhost_console.forms.fields import Field
from toolhost_console.pages.visit import LIVE, Visit
from toolhost_console.rendering import read_name

_PAGE_SIZE = 20
_MAX_SHOWN = 200
_MAX_SEARCH_CHARS = 1000
_FILTERS = ("q", "caller", "tool", "rule", "mine")


def waiting(visit: Visit, status: int = 200, **values: Any) -> Response:
    """List what needs a person, oldest first. The query's `shown` ones stay, to say what became of them."""
    inbox, wanted = visit.console.inbox, _selection(visit)
    try:
        page = inbox.waiting(wanted, _PAGE_SIZE, visit.query.get("from", ""))
    except ConfigError as error:
        raise HTTPException(400, str(error)) from None
    shown = set(visit.query.get("shown", "").split(",")[:_MAX_SHOWN]) - {"", *(each.id for each in page.requests)}
    requests = sorted([*page.requests, *inbox.requests(shown)], key=lambda request: request.requested_at)
    cards, counts = cards_of(visit, requests), inbox.counts(wanted)
    values |= {"given": _given(visit), "chosen": vars(wanted)}
    return visit.render("approvals", status, cards=cards, page=page, counts=counts, refresh=LIVE, **values)


def history(visit: Visit) -> Response:
    """List what people decided, the latest first."""
    try:
        page = visit.console.inbox.decided(_selection(visit), _PAGE_SIZE, visit.query.get("from", ""))
    except ConfigError as error:
        raise HTTPException(400, str(error)) from None
    cards = [Card(request, visit.person) for request in page.requests]
    names = {
        "caller": {request.caller or "" for request in page.requests},
        "tool": {request.tool for request in page.requests},
        "rule": {rule for request in page.requests for rule in request.rules},
    }
    return visit.render("history", cards=cards, page=page, names=names, given=_given(visit))


def show(visit: Visit, status: int = 200, **values: Any) -> Response:
    """Show one request."""
    return visit.render("request", status, card=find_card(visit), refresh=LIVE, **values)


def edit(visit: Visit) -> Response:
    """Offer a request's arguments for editing."""
    card = find_card(visit)
    if not card.is_undecided or card.is_own or card.doubt or visit.console.cannot_decide(visit.person, card.request):
        return show(visit)
    return visit.render("edit", card=card, fields=fields_of(visit, card.request), typed={}, errors={})


def find_card(visit: Visit) -> Card:
    """Find the request that the path names."""
    id = visit.request.path_params["id"]
    for card in find_cards(visit, [id]):
        return card
    raise HTTPException(404, f"There is no request {id[:100]}. One that has ended is kept only for a time.")


def find_cards(visit: Visit, ids: Collection[str]) -> list[Card]:
    """Find those of some requests that are kept."""
    return cards_of(visit, visit.console.inbox.requests(ids))


def cards_of(visit: Visit, requests: list[Request]) -> list[Card]:
    """Add what this person should know of each request."""
    undecided = [request.id for request in requests if Card(request, visit.person).is_undecided]
    runs = visit.console.inbox.ran_lately(undecided)
    return [Card(request, visit.person, runs.get(request.id)) for request in requests]


def fields_of(visit: Visit, request: Request) -> list[Field]:
    """Make the fields on which a request is edited."""
    return edit_fields(request.arguments, visit.console.host.all_tools.get(request.tool), request.presets)


def _given(visit: Visit) -> dict[str, str]:
    return {name: visit.query.get(name, "").strip() for name in _FILTERS}


def _selection(visit: Visit) -> Selection:
    given, person = _given(visit), visit.person
    if len(given["q"]) > _MAX_SEARCH_CHARS:
        raise HTTPException(400, f"A search may have {_MAX_SEARCH_CHARS} characters at most. Shorten it.")
    if given["mine"] and not person.may("approve"):
        raise HTTPException(403, "You can only look, so there are no requests that you may decide.")
    return Selection(
        caller=read_name(given["caller"]),
        tool=read_name(given["tool"]),
        rule=read_name(given["rule"]),
        text=given["q"],
        approver=person.name if given["mine"] else None,
        groups=person.groups,
        other_names=person.names,
    )
