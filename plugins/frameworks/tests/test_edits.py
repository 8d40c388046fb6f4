"""pydantic-ai and LangGraph let a person change a call's arguments."""

from typing import Annotated

import pytest
from pydantic import AfterValidator, BaseModel, Field

from toolhost import tool
from toolhost.testing import audit_lines

pytestmark = pytest.mark.parametrize(
    "framework", ["pydantic_ai-async", "create_agent-sync", "tool_node-async"], indirect=True
)


def test_an_edit_runs_and_the_model_and_the_log_are_told(framework, shop):
    host = shop.open()
    run = framework.start(host, ("refund", {"amount": 5, "pin": "4321"}))
    done = framework.resume(host, run, edit={**run.pauses[0]["arguments"], "amount": 4})
    assert shop.ran == [(4, "4321")]
    assert "arguments_changed_by_approver" in done.told[0].text
    assert audit_lines(host)[-1]["original_arguments"]["amount"] == 5
    assert shop.keys == [run.pauses[0]["idempotency_key"]]


@pytest.mark.parametrize("amount", ["lots", 5000])
def test_an_edit_takes_the_gate_again(framework, shop, amount):
    run = framework.start(shop.open(), ("refund", {"amount": 5}))
    assert framework.resume(shop.open(), run, edit={"amount": amount}).told[0].failed
    assert shop.ran == []


def test_an_edit_holds_even_if_the_rule_has_stopped_asking(framework, shop):
    run = framework.start(shop.open(), ("tip", {"amount": 200}))
    framework.resume(shop.open(rules_on=False), run, edit={"amount": 50})
    assert shop.ran == [50]


def test_a_mask_that_is_left_alone_stands_for_its_secret(framework, shop):
    run = framework.start(shop.open(), ("refund", {"amount": 5, "pin": "4321"}))
    framework.resume(shop.open(auto_approve=["refund"]), run, edit={"amount": 4, "pin": "***"})
    assert shop.ran == [(4, "4321")]


def test_a_tool_is_never_given_the_mask(framework, shop):
    run = framework.start(shop.open(), ("refund", {"amount": 5, "pin": "4321"}))
    done = framework.resume(shop.open(auto_approve=["refund"]), run, edit={"amount": 4, "pin": "***5"})
    assert "masked" in done.told[0].text
    assert shop.ran == []


def test_an_edit_does_not_get_round_the_queue(framework, shop):
    host = shop.open(queue="approver")
    run = framework.start(host, ("tip", {"amount": 200}))
    assert framework.resume(host, run, edit={"amount": 50}).told[0].failed
    assert shop.ran == []


class Changes(BaseModel):
    cents: Annotated[int, AfterValidator(lambda euros: euros * 100)] = 0
    name: str | None = Field(None, alias="fullName")
    email: str | None = None


@pytest.mark.parametrize("then", [{}, {"auto_approve": ["update"]}, {"approver": lambda call: True}])
@pytest.mark.parametrize(("change", "name"), [({"fullName": "Bo"}, "Bo"), ({}, "Al")])
def test_an_edit_changes_only_what_the_person_changed(framework, make_host, then, change, name):
    got = []

    @tool
    def update(changes: Changes) -> None:
        """Update a customer."""
        got.append(changes.model_dump(exclude_unset=True))

    run = framework.start(make_host([update]), ("update", {"changes": {"cents": 5, "fullName": "Al"}}))
    shown = run.pauses[0]["arguments"]["changes"]
    assert shown == {"cents": 500, "fullName": "Al", "email": None}
    framework.resume(make_host([update], **then), run, edit={"changes": shown | change})
    assert got == [{"cents": 500, "name": name}]
