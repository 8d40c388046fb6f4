"""What a plugin's command can learn from its context."""

import pytest

from toolhost import CommandContext, Host

PLUGIN = """
from toolhost import Approved, hookimpl, tool

@tool
def pay(amount: int, note: str = "") -> int:
    return amount

class Clerk:
    @hookimpl
    def toolhost_approve(self, call):
        return Approved(by="clerk")

@hookimpl
def toolhost_configure(settings):
    return Clerk() if settings.relied_on else None

@hookimpl
def toolhost_register_tools():
    return [pay]
"""


@pytest.fixture(autouse=True)
def desk(install):
    install("desk", PLUGIN)


def test_asking_makes_a_plugin_the_approver_through_a_reload():
    host = CommandContext().asking("desk")
    host.reload()
    assert host.dispatch("pay", {"amount": 1}).value == 1


def test_asking_never_replaces_the_configured_approver(write):
    write("toolhost.toml", 'approver = "other"')
    assert CommandContext().asking("desk").dispatch("pay", {"amount": 1}).error.code == "not_approved"


def test_asking_too_late_is_an_error():
    context = CommandContext()
    assert context.host.approver_plugin is None
    with pytest.raises(RuntimeError, match="already built"):
        context.asking("desk")


def test_problems_are_those_of_doctor(write):
    write("toolhost.toml", 'deny = ["pya"]')
    assert CommandContext().doctor() == ["deny pattern pya matches no tool; did you mean pay?"]


def test_check_lists_the_problems_one_by_one():
    problems = Host.from_plugins().check("pay", {"note": []}).meta["problems"]
    assert sorted(problem.split()[0] for problem in problems) == ["amount", "note"]
