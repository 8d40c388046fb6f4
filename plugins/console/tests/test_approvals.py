import getpass
import json
import re
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from toolhost import ToolValidationError
from toolhost.testing import audit_lines
from toolhost_approvals.store import record
from toolhost_console.forms.edits import edit_fields, read_edits
from toolhost_console.hidden import marked

EXACT = {
    "order": " 007 ",
    "amount": "0.1000000000000000055511",
    "note": "\nfirst\r\nsecond\u202e\n",
    "extra": {"whole": 1.0, "big": 10**30, "text": "1", "none": None},
    "api_key": "correct horse",
}


def test_with_no_set_up_one_person_can_ask_approve_and_run(make_site):
    site = make_site(None, load=())
    browser = site.browser()
    assert 'approver = "approvals"' in browser.get("/").text
    asked = browser.submit(browser.get("/tools/send_email"), "/send_email", to="a@example.com", subject="Hi", body="x")
    assert "It has not run" in asked.text
    approved = browser.submit(browser.get("/approvals"), "/approve")
    assert "only calls made from this console" in approved.text
    assert "status simulated" in browser.submit(approved, "/run").text
    assert browser.submit(approved, "/run").status == 409
    assert [line["status"] for line in audit_lines(site.host)] == ["approval_pending", "ok"]


@pytest.mark.parametrize("token", ["bob", None])
def test_nobody_approves_their_own_call_under_a_configured_queue(make_site, token):
    site = make_site(tokens=[token] if token else [])
    browser = site.browser(token)
    browser.submit(browser.get("/tools/refund"), "/refund", order="A1", amount="5")
    [request], page = site.queue.list(), browser.get("/approvals")
    assert request.caller == (token or getpass.getuser())
    assert "somebody else must approve it" in browser.get(f"/approvals/{request.id}/edit").text
    forced = browser.post(f"/approvals/{request.id}/approve", page.forms[f"/approvals/{request.id}/deny"])
    assert "made this call" in forced.text
    assert site.queue.show(request.id).status == "pending"


@pytest.mark.parametrize(
    ("setting", "told", "status"),
    [
        ("", "set tokens.bob.other_names", "pending"),
        ('tokens.bob.other_names = ["ID-7"]', "made this call", "pending"),
        ('tokens.bob.other_names = ["id-8"]', "Approved by bob", "approved"),
        ("tokens.bob.other_names = []", "Approved by bob", "approved"),
    ],
)
def test_a_token_approves_a_providers_caller_only_if_that_is_known_to_be_another(make_site, setting, told, status):
    site = make_site(f'approver = "approvals"\n[plugins.console]\n{setting}', tokens=["bob"])
    caller = site.host.scoped(caller="id-7", attributes={"iss": "https://id.example.com"})
    ticket, bob = caller.dispatch("refund", {"order": "A1", "amount": 5}).meta["approval"], site.browser("bob")
    page, url = bob.get("/approvals"), f"/approvals/{ticket}"
    assert (f"{url}/approve" in page.forms) == (status == "approved")
    assert told in bob.post(f"{url}/approve", page.forms[f"{url}/deny"]).text
    assert site.queue.show(ticket).status == status


@pytest.mark.parametrize(
    ("config", "notice"),
    [('approver = "desk"', "The configuration has desk approve calls"), ('disable = ["approvals"]', "is disabled")],
)
def test_the_configured_gate_is_never_replaced(make_site, config, notice):
    browser = make_site(config).browser()
    assert "not approved" in browser.submit(browser.get("/tools/refund"), "/refund", order="A1", amount="5").text
    assert notice in browser.get("/approvals").text


@pytest.fixture
def asked_page(make_site, write):
    rule = """
    from toolhost import Ask, hookimpl

    @hookimpl
    def toolhost_before_call():
        return Ask("large", details={"order": {"total": "<b>90</b>"}}, approvers=["group:finance"])
    """
    site = make_site(tokens=["bob"], load=[Path(__file__).with_name("desk.py"), write("rule.py", rule)])
    return site.browser("bob").get(f"/approvals/{site.ask()}")


def test_a_card_shows_the_details_as_text(asked_page):
    assert "<b>90</b>" in asked_page.text


def test_somebody_outside_a_requests_approvers_is_offered_no_button(asked_page):
    page = asked_page
    assert "bob is not among this request's approvers (group:finance)" in page.text
    assert [url for url in page.forms if url.startswith("/approvals")] == []


def test_only_the_listed_approvers_decide(make_site):
    site = make_site('[plugins.approvals]\napprovers = ["Ann"]', ["ann", "bob"])
    url, bob = f"/approvals/{site.ask()}/approve", site.browser("bob")
    page = bob.get("/approvals")
    assert "bob is not among the approvers" in page.text
    assert url not in page.forms
    anns_form = site.browser("ann").get("/approvals").forms[url]
    assert bob.post(url, anns_form | page.forms["/sign-out"]).status == 409


def test_what_waits_is_listed_oldest_first_and_in_full(site, bob):
    tickets = [site.ask(order="A1", amount=1, note="long " * 5000 + "end"), site.ask()]
    page = bob.get("/approvals")
    assert page.all("article", "id") == tickets
    for expected in ("Asked by agent", "Why Refunds need a manager", "Expires", "long " * 5000 + "end", "2 waiting"):
        assert expected in page.text


@pytest.mark.parametrize(
    ("extra", "shown"),
    [
        ("ad\u200dmin\u3164", r"ad\u200dmin\u3164"),
        ("😀\ufe0f\U000e0101", r"😀\ufe0f\udb40\udd01"),
        ("❤\ufe0f\u200d🔥 1\ufe0f\u20e3 م\u200cخ", "❤\ufe0f\u200d🔥 1\ufe0f\u20e3 م\u200cخ"),
        ("admin ", "admin (with blank space at its end)"),
        ({"admin ": 1, "": 2}, '"admin " 1 "" 2'),
    ],
)
def test_what_a_browser_would_not_draw_is_shown(site, bob, extra, shown):
    site.ask(order="A1", amount=1, extra=extra)
    assert f"extra {shown}" in bob.get("/approvals").text


def test_a_typed_escape_is_not_marked_as_a_hidden_character():
    assert marked("\\u200d\\\u200d<\r") == r"\u200d\{0}\u200d{1}&lt;{0}\r{1}".format(
        '<mark title="A hidden character">', "</mark>"
    )


def test_an_invisible_character_is_shown_in_an_edit_too(site, bob):
    url = f"/approvals/{site.ask(order='A' + chr(0x200D), amount=1)}/edit"
    assert bob.get(url).forms[url]["arg.order"] == r'"A\u200d"'


def test_the_approver_is_warned_of_masked_text(site, bob):
    site.ask(order="***", amount=1)
    assert "stars hide text" not in bob.get("/approvals").text
    ticket = site.ask(order="A1", amount=1, extra=["Use db://app:swordfish@db"])
    assert "In extra the stars hide text" in bob.get("/approvals").text
    assert "In extra the stars hide text" in bob.get(f"/approvals/{ticket}/edit").text


def test_a_denial_reaches_the_caller_and_the_history(site, bob):
    site.ask()
    assert "Nothing has been decided" in bob.get("/approvals/history").text
    bob.submit(bob.get("/approvals"), "/deny", {"reason": "Too late"})
    assert "bob denied it: Too late" in site.agent.dispatch("refund", {"order": "A1", "amount": 5}).error.message
    assert re.search("refund agent denied .* Denied by bob, .*: Too late", bob.get("/approvals/history").text)


def test_anothers_approved_call_is_left_for_its_caller_to_run(site, bob):
    ticket = site.ask()
    page = bob.submit(bob.get("/approvals"), "/approve")
    assert "UTC. It runs once, when its caller repeats the call" in page.text
    assert bob.post(f"/approvals/{ticket}/run", page.forms["/sign-out"]).status == 409


def test_a_request_that_was_decided_meanwhile_says_so(site, bob):
    ticket = site.ask()
    page = bob.get("/approvals")
    site.queue.deny(ticket, by="ann", reason="No")
    assert "Denied by ann" in bob.get(f"/approvals?shown={ticket},unknown").text
    answer = bob.submit(page, "/approve")
    assert answer.status == 409
    assert "Denied by ann" in answer.text


def test_a_request_that_expired_meanwhile_is_not_approved(site, bob, monkeypatch):
    site.ask()
    page, later = bob.get("/approvals"), record.now() + 100_000
    monkeypatch.setattr(record, "time", lambda: later)
    assert "It expired" in bob.submit(page, "/approve").text


def test_a_request_that_changed_meanwhile_must_be_looked_at_again(site, bob, monkeypatch):
    ticket = site.ask()
    stale = bob.get("/approvals")
    monkeypatch.setattr("toolhost_approvals.deciding.approvals.try_edits", lambda *_: None)  # It was frozen later.
    site.queue.approve(ticket, by="ann", edits={"order": "frozen"})
    site.queue.run(ticket)
    answer = bob.submit(stale, "/approve")
    assert site.queue.show(ticket).decided_by == "ann"
    assert "the gate then refused it" in answer.text
    bob.submit(answer, "/approve")
    assert site.queue.run(ticket).value["order"] == "A1"


def test_an_edit_keeps_every_untouched_value_exact(site, bob):
    ticket = site.ask(**EXACT)
    page = bob.get(f"/approvals/{ticket}/edit")
    assert "correct horse" not in page.html
    card = bob.submit(page, "/edit", order="B2").text
    assert card.index("order B2") < card.index("Before the approver changed it order 007")
    assert site.queue.show(ticket).edits == {"order": "B2"}
    ran = site.agent.dispatch("refund", EXACT).value
    kept = {name: EXACT[name] for name in ("amount", "note", "extra")}
    assert json.dumps(ran) == json.dumps({"order": "B2", **kept, "key_length": 13})


def test_edited_values_keep_their_type_digits_and_line_breaks(site, bob):
    ticket = site.ask(order="1", amount="5.00", note="\na\nb", extra=1)
    page = bob.get(f"/approvals/{ticket}/edit")
    note = page.forms[f"/approvals/{ticket}/edit"]["arg.note"] + "\r\nc"
    bob.submit(page, "/edit", order="2", amount="4.10000000000000000001", note=note, extra="2")
    edits = {"order": "2", "amount": "4.10000000000000000001", "note": "\na\nb\nc", "extra": 2}
    assert site.queue.show(ticket).edits == edits


@pytest.mark.parametrize(
    ("typed", "message"),
    [
        ({"amount": "lots"}, "amount must be"),
        ({"amount": "0.10000000000000000001"}, "can't be kept exactly"),
        ({"amount": "1e-99999999999999999999"}, "can't be kept exactly"),
        ({"extra": "NaN"}, "can't be kept exactly"),
        ({"extra": "{oops"}, "not valid JSON"),
        ({"extra": '{"a": 1, "a": 2}'}, "same key twice"),
        ({"note": "db://app:swordfish@db"}, "holds a secret"),
    ],
)
def test_a_refused_edit_approves_nothing_and_keeps_what_was_typed(site, bob, typed, message):
    ticket = site.ask()
    answer = bob.submit(bob.get(f"/approvals/{ticket}/edit"), "/edit", **typed)
    assert message in answer.text
    assert [given["name"] for _, given in answer.elements if "aria-invalid" in given] == [f"arg.{min(typed)}"]
    assert {f"arg.{name}": text for name, text in typed.items()}.items() <= answer.forms[answer.url.path].items()
    assert site.queue.show(ticket).status == "pending"


def test_an_edit_that_only_the_tool_itself_refuses_approves_nothing(site, bob):
    ticket = site.ask(order="A1", amount="5.00", api_key="correct horse")
    answer = bob.submit(bob.get(f"/approvals/{ticket}/edit"), "/edit", amount="9000.00")
    assert "5000" in answer.text
    assert site.queue.show(ticket).status == "pending"


STAY = """
from typing import Literal

from pydantic import BaseModel, model_validator
from toolhost import tool

class Stay(BaseModel):
    first: int
    last: int
    guest: str | None = None
    note: str | None = None
    beds: int | None = None
    meal: Literal["early", "late"] | None = None

    @model_validator(mode="after")
    def ordered(self):
        assert self.first <= self.last, "the days are out of order"
        return self

@tool(args=Stay)
def book(stay):
    "Book a room."
"""


def test_an_edit_that_breaks_a_rule_between_fields_approves_nothing(make_site, write):
    site = make_site(tokens=["bob"], load=[write("stay.py", STAY)])
    bob, ticket = site.browser("bob"), site.ask("book", first=2, last=3)
    assert "out of order" in bob.submit(bob.get(f"/approvals/{ticket}/edit"), "/edit", last="1").text
    assert site.queue.show(ticket).status == "pending"


def test_a_cleared_argument_is_null_if_it_may_be(make_site, write):
    site = make_site(tokens=["bob"], load=[write("stay.py", STAY)])
    bob, ticket = site.browser("bob"), site.ask("book", first=2, last=3, guest="Ann", note="", beds=2, meal="late")
    page = bob.get(f"/approvals/{ticket}/edit")
    assert "null" in page.all("option", "value")
    bob.submit(page, "/edit", guest="", beds="", meal="null")
    assert site.queue.show(ticket).edits == {"guest": None, "beds": None, "meal": None}


def test_an_edits_error_is_beside_its_field_though_the_console_lacks_the_tool(site, make_site):
    ticket = site.ask()
    bob = make_site(load=()).browser("bob")
    answer = bob.submit(bob.get(f"/approvals/{ticket}/edit"), "/edit", amount="lots")
    assert [given["name"] for _, given in answer.elements if "aria-invalid" in given] == ["arg.amount"]


TEXT = st.lists(st.sampled_from(list('a1 .-"\\\n\r\t\0\u202e\u200d\ud800é😀')), max_size=6).map("".join)
SCALARS = st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | TEXT


@settings(max_examples=60)
@given(st.dictionaries(TEXT, SCALARS | st.lists(SCALARS, max_size=2), max_size=3))
def test_a_fields_own_text_reads_back_as_its_value_and_is_no_edit(arguments):
    fields = edit_fields(arguments, None)
    assert json.dumps({field.path[0]: field.read(field.text) for field in fields}) == json.dumps(arguments)
    assert read_edits(fields, {field.input: field.text.replace("\n", "\r\n") for field in fields}) == {}


@pytest.mark.parametrize(("ran", "status"), [("yes", "done"), ("no", "approved")])
def test_an_unknown_outcome_can_be_settled(site, bob, ran, status):
    ticket = site.ask(order="lost", amount=1)
    site.queue.approve(ticket, by="ann")
    site.queue.run(ticket)
    page = bob.get("/approvals")
    assert bob.submit(page, "/settle").status == 400
    assert "Settled by bob" in bob.submit(page, "/settle", {"ran": ran}).text
    assert site.queue.show(ticket).status == status


def test_a_run_that_failed_is_not_shown_as_a_success(site, bob):
    ticket = site.ask(order="closed", amount=1)
    site.queue.approve(ticket, by="ann")
    site.queue.run(ticket)
    assert "refund agent tool error" in bob.get("/approvals/history").text
    assert "notice bad" in bob.get(f"/approvals/{ticket}").all("p", "class")


def test_a_missing_request_is_explained(bob):
    assert "There is no request" in bob.get("/approvals/nope").text


def test_a_broken_store_is_explained(bob):
    for file in Path().glob("toolhost.db*"):
        file.unlink()
    Path("toolhost.db").write_text("not a database" * 100, encoding="utf-8")
    assert "can't use the store" in bob.get("/approvals").text


def test_an_edit_starts_from_what_the_function_would_get(make_site, write):
    code = "from pathlib import Path\nfrom toolhost import tool\n@tool\ndef erase(path: Path, passes: int = 3): ..."
    site = make_site(tokens=["bob"], load=[write("erase.py", code)])
    bob, ticket = site.browser("bob"), site.ask("erase", path="./.env/")
    page = bob.get(f"/approvals/{ticket}/edit")
    assert {"arg.path": ".env", "arg.passes": "3"}.items() <= page.forms[f"/approvals/{ticket}/edit"].items()
    bob.submit(page, "/edit", passes="1")
    assert site.queue.show(ticket).edits == {"passes": 1}


RESHAPED = """
approver = "approvals"

[plugins.overrides.tools.post]
fixed = { region = "eu" }
from_caller = { user = "caller" }
"""
POST = """
from typing import Annotated

from pydantic import AfterValidator
from toolhost import tool

def known(city):
    assert city != "Atlantis", "nothing is shipped there"
    return city

@tool
def post(user: str, region: str, city: Annotated[str, AfterValidator(known)], api_key: str | None = None):
    return [user, region, city]
"""


@pytest.fixture
def reshaped(make_site, write):
    return make_site(RESHAPED, tokens=["bob"], load=[write("post.py", POST)])


@pytest.mark.parametrize("secret", [{}, {"api_key": "correct horse"}])
def test_a_call_with_presets_runs_as_edited(reshaped, secret):
    bob, ticket = reshaped.browser("bob"), reshaped.ask("post", city="Paris", **secret)
    bob.submit(bob.get(f"/approvals/{ticket}/edit"), "/edit", city="Rome")
    assert reshaped.agent.dispatch("post", {"city": "Paris"} | secret).value == ["agent", "eu", "Rome"]


def test_an_edit_beside_presets_must_pass_the_tools_own_validation(reshaped):
    bob, ticket = reshaped.browser("bob"), reshaped.ask("post", city="Paris", api_key="correct horse")
    assert "nothing is shipped" in bob.submit(bob.get(f"/approvals/{ticket}/edit"), "/edit", city="Atlantis").text
    assert reshaped.queue.show(ticket).status == "pending"


def test_presets_are_locked_though_the_console_lacks_the_tool(reshaped, make_site):
    url = f"/approvals/{reshaped.ask('post', city='Paris')}/edit"
    page = make_site(load=()).browser("bob").get(url)
    locked = {each["name"]: each["value"] for _, each in page.elements if "disabled" in each}
    assert locked == {"arg.user": "agent", "arg.region": "eu"}
    assert page.text.count("Set by the configuration") == 2


def test_the_queue_refuses_an_edit_of_a_preset(reshaped):
    with pytest.raises(ToolValidationError, match="region is set by the configuration"):
        reshaped.queue.approve(reshaped.ask("post", city="Paris"), by="bob", edits={"region": "us"})
