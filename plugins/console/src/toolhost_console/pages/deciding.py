"""Deciding one request or several. A decision counts only for the request as it was shown."""

from collections.abc import Callable
from typing import Any
from urllib.parse import parse_qsl, urlsplit

from starlette.exceptions import HTTPException
from starlette.responses import Response

from toolhost import ToolhostError, ToolValidationError
from toolhost_console.cards import Card
from toolhost_console.forms.edits import read_edits
from toolhost_console.forms.fields import Field, FormError, problems_by_field
from toolhost_console.pages import approvals, not_taken
from toolhost_console.pages.visit import Visit
from toolhost_console.rendering import link
from toolhost_store import StoreError

_Decision = Callable[[Visit, Card], object]
_MAX_TOGETHER = 200


def approve(visit: Visit) -> Response:
    """Approve a request."""
    return _decide_one(visit, _approve)


def deny(visit: Visit) -> Response:
    """Deny a request."""
    return _decide_one(visit, _deny)


def settle(visit: Visit) -> Response:
    """Say what became of an unknown outcome."""
    if visit.form.get("ran") not in ("yes", "no"):
        raise HTTPException(400, "Say whether the call ran.")
    return _decide_one(visit, _settle)


def approve_edited(visit: Visit) -> Response:
    """Approve a request with the fields that were changed. A refused edit comes back as it was typed."""
    card = approvals.find_card(visit)
    try:
        refusal = _refusal(visit, card, visit.form.get("version"), _approve_edited)
        if refusal is None or not card.is_undecided:
            return _answer(visit, card, refusal)
        errors = {"": [f"Your decision was not taken: {refusal}."]}
    except FormError as error:
        errors = error.by_field
    fields = approvals.fields_of(visit, card.request)
    return visit.render("edit", 422, card=card, fields=fields, typed=visit.form, errors=errors)


def together(visit: Visit) -> Response:
    """Approve or deny the selected requests, with one reason. Each stands or falls by itself."""
    decide = {"approve": _approve_if_seen, "deny": _deny}.get(visit.form.get("decision", ""))
    picked = not_taken.picked_in(visit.form)
    if decide is None or not 0 < len(picked) <= _MAX_TOGETHER:
        problem = f"Nothing was decided. Select from 1 to {_MAX_TOGETHER} requests, and press Approve or Deny."
        return _list_again(visit, [], 400, problem=problem)
    cards = {card.request.id: card for card in approvals.find_cards(visit, picked)}
    taken, refusals = 0, []
    for id, version in picked.items():
        try:
            refusal = _refusal(visit, cards[id], version, decide) if id in cards else "it is no longer kept"
        except StoreError as error:  # The rest would each wait as long, to no end.
            return not_taken.show(visit, 503, str(error), taken=taken)
        if refusal:
            refusals.append((id, cards.get(id), refusal))
        else:
            taken += 1
            del visit.form[f"pick.{id}"]
    try:
        return _list_again(visit, [*picked], 409 if refusals else 200, taken=taken, refusals=refusals)
    except StoreError:  # The decisions stand, though the list can't be read.
        return visit.render("decided", 503, taken=taken, refusals=refusals)


def _decide_one(visit: Visit, decide: _Decision) -> Response:
    card = approvals.find_card(visit)
    return _answer(visit, card, _refusal(visit, card, visit.form.get("version"), decide))


def _answer(visit: Visit, card: Card, refusal: str | None) -> Response:
    """Go back to the page that the request was on."""
    id, back = card.request.id, urlsplit(visit.back("/approvals"))
    is_from_list = back.path == "/approvals"
    if refusal:
        report = {"taken": 0, "refusals": [(id, card, refusal)]}
        return _list_again(visit, [id], 409, **report) if is_from_list else approvals.show(visit, 409, **report)
    if not is_from_list:
        return visit.redirect(back.geturl())
    return visit.redirect(f"{link('/approvals', **dict(parse_qsl(back.query)) | {'shown': id})}#{id}")


def _list_again(visit: Visit, shown: list[str], status: int, /, **report: Any) -> Response:
    """Answer with the page of the list that the form was on."""
    visit.query = dict(parse_qsl(urlsplit(visit.back("/approvals")).query)) | {"shown": ",".join(shown)}
    return approvals.waiting(visit, status, **report)


def _refusal(visit: Visit, card: Card, version: str | None, decide: _Decision) -> str | None:
    """Take a decision, or say why not.

    A ticket's arguments never change, and the queue takes only the first decision, so no race gets past this.
    """
    if card.version != version:
        return _what_changed(card)
    try:
        decide(visit, card)
    except (StoreError, FormError):
        raise
    except ToolhostError as error:
        return str(error)
    return None


def _what_changed(card: Card) -> str:
    request = card.request
    if card.is_undecided or request.status == "unknown":
        return "it has changed since it was shown, so look at it again"
    if request.status == "expired":
        return "it has expired"
    if request.settled_by:
        return f"{request.settled_by} had already settled it"
    if request.decided_by:
        return f"{request.decided_by} had already {'denied' if request.status == 'denied' else 'approved'} it"
    return "its outcome is known by now"


def _signed(visit: Visit) -> dict[str, Any]:
    return {"by": visit.person.name, "groups": visit.person.groups}


def _reason(visit: Visit) -> str:
    return visit.form.get("reason", "").strip()


def _refuse_own_call(visit: Visit, card: Card) -> None:
    """The queue is given one name for the person, and their provider may have more."""
    if card.is_own:
        raise ToolhostError(f"{visit.person.name} made this call, so somebody else must let it run")
    if card.doubt:
        raise ToolhostError(card.doubt)


def _approve(visit: Visit, card: Card, edits: dict[str, Any] | None = None) -> None:
    _refuse_own_call(visit, card)
    visit.console.queue.approve(card.request.id, edits=edits, reason=_reason(visit), **_signed(visit))


def _approve_if_seen(visit: Visit, card: Card) -> None:
    if not card.gist.is_whole and f"seen.{card.request.id}" not in visit.form:
        raise ToolhostError("its row does not show all of its arguments, so open it first")
    _approve(visit, card)


def _approve_edited(visit: Visit, card: Card) -> None:
    fields = approvals.fields_of(visit, card.request)
    edits = read_edits(fields, visit.form)
    _check_on_the_tool(visit, card, edits, fields)
    try:
        _approve(visit, card, edits)
    except ToolValidationError as error:
        raise FormError(problems_by_field(error.errors, fields)) from None


def _deny(visit: Visit, card: Card) -> None:
    visit.console.queue.deny(card.request.id, reason=_reason(visit), **_signed(visit))


def _settle(visit: Visit, card: Card) -> None:
    ran = visit.form["ran"] == "yes"
    if not ran and card.request.decided_by:  # Its approval would let it run again.
        _refuse_own_call(visit, card)
    visit.console.queue.settle(card.request.id, ran=ran, **_signed(visit))


def _check_on_the_tool(visit: Visit, card: Card, edits: dict[str, Any], fields: list[Field]) -> None:
    """The queue has only the schema, but the tool itself may refuse more, such as a decimal that is out of range.

    A problem that the unedited call has too is no fault of the edit, since a mask may stand for a valid secret.
    """
    request = card.request
    view = visit.console.host.scoped(
        caller=request.caller, attributes=request.attributes, source=request.source, session=request.session
    )
    sent = {name: value for name, value in request.arguments.items() if name not in request.presets}
    before, after = (view.check(request.tool, each).meta.get("problems", []) for each in (sent, sent | edits))
    if problems := [problem for problem in after if problem not in before]:
        raise FormError(problems_by_field(problems, fields))
