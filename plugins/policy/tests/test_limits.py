import asyncio
import random
import re
import sqlite3
import sys
import uuid
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime

import pytest

from toolhost import Approved, ConfigError, Host, Pending, Result, ToolError, hookimpl, tool
from toolhost.testing import audit_lines
from toolhost_policy import usage
from toolhost_policy.limits.rates import read_rates
from toolhost_policy.policy import Policy
from toolhost_policy.trying.usage import reset_count

CONFIG = """
    require = ["policy"]
    [plugins.policy]
    store = "{store}"
    limits = [{{tools = ["*"], rate = "100/hour"}}]
"""


def limit(rate="2/hour", tools=("refund", "echo"), **more):
    return {"tools": list(tools), "rate": rate, **more}


@pytest.fixture(params=["sqlite", "postgres", "redis_url"])
def place(request):
    return None if request.param == "sqlite" else request.getfixturevalue(request.param)


@pytest.fixture
def limited(place, guarded):
    own = uuid.uuid4().hex  # A counter is named after its limit's tools, so this keeps tests apart.

    def limited(*limits, **options):
        return guarded(limits=[each | {"tools": [*each["tools"], own]} for each in limits], store=place, **options)

    return limited


def test_each_caller_has_one_count_for_all_of_a_limits_tools(limited):
    host = limited(limit())
    ann, bob = host.scoped(caller="ann"), host.scoped(caller="bob")
    assert ann.dispatch("echo").ok
    assert ann.dispatch("refund", {"amount": 1}).ok
    error = ann.dispatch("echo").error
    assert error.code == "denied"
    assert (
        error.message == "echo did not run: the rate limit is 2 calls per hour for each caller; try again in 60 minutes"
    )
    assert audit_lines(host)[-1]["denied_by_limit"] == "limit 1"
    assert bob.dispatch("echo").ok
    assert ann.dispatch("quote", {"lines": []}).ok


def test_each_tool_has_one_count_for_all_callers(limited):
    host = limited(limit("1/hour", per="tool"))
    assert host.scoped(caller="ann").dispatch("echo").ok
    assert not host.scoped(caller="bob").dispatch("echo").ok
    assert host.dispatch("refund", {"amount": 1}).ok


def test_a_caller_who_waits_as_told_gets_through(limited, clock):
    host = limited(limit("2/minute"))
    host.dispatch("echo")
    clock[0] += 40
    host.dispatch("echo")
    seconds = int(re.search(r"try again in (\d+) seconds", host.dispatch("echo").error.message)[1])
    assert seconds <= 20
    clock[0] += seconds
    assert [host.dispatch("echo").ok for _ in range(2)] == [True, False]


def test_a_call_that_one_rate_refuses_is_not_counted_by_another(limited, clock):
    host = limited(limit("3/day; 1/minute"))
    ran = []
    for _ in range(4):
        ran += [host.dispatch("echo").ok for _ in range(2)]
        clock[0] += 61
    assert ran == [True, False] * 3 + [False, False]


def test_only_approved_calls_count_and_each_once(limited):
    answers = [Pending("t"), False, Approved(arguments={"amount": 2}), True]
    host = limited(limit(), auto_approve=[], approver=lambda call: answers.pop(0))
    for _ in range(5):
        host.dispatch("refund", {"amount": 1})
    # The last is refused before the approver is asked, who has no answer left.
    assert [line["status"] for line in audit_lines(host)] == ["approval_pending", "not_approved", "ok", "ok", "denied"]


def test_a_limit_holds_for_calls_side_by_side(limited):
    host = limited(limit("10/hour"), limit("10/hour"))

    async def many():
        return await asyncio.gather(*(host.adispatch("echo") for _ in range(15)))

    with ThreadPoolExecutor(3) as pool:
        batches = list(pool.map(lambda _: asyncio.run(many()), range(3)))
    assert sum(result.ok for batch in batches for result in batch) == 10


def test_counts_outlast_a_reload(guarded):
    host = guarded(limits=[limit("1/hour")])
    host.dispatch("echo")
    host.reload()
    assert not host.dispatch("echo").ok


def test_without_its_redis_a_limited_tool_does_not_run(guarded):
    host = guarded(limits=[limit()], store="unix://:hunter2@/nowhere/redis.sock")
    assert "the Redis that counts its calls can't be used" in host.dispatch("echo").error.message
    assert host.dispatch("quote", {"lines": []}).ok
    assert "hunter2" not in host.log_path.read_text()


@pytest.mark.parametrize("store", ["redis://:hunter2/x@localhost", "redis://localhost?hunter2=1"])
def test_a_wrong_url_is_an_error_that_does_not_quote_it(guarded, store):
    with pytest.raises(ConfigError, match="store is not a Redis URL") as error:
        guarded(limits=[limit()], store=store)
    assert "hunter2" not in str(error.value)


def test_a_variable_that_is_not_set_is_an_error(guarded):
    with pytest.raises(ConfigError, match="NO_SUCH_URL is not set"):
        guarded(limits=[limit()], store="${NO_SUCH_URL}")


def test_a_variables_default_is_checked_as_its_value_would_be(guarded):
    with pytest.raises(ConfigError, match="must be a file's path"):
        guarded(limits=[limit()], store="${NO_SUCH_URL:-http://localhost}")


def test_a_missing_client_gives_the_command_that_installs_it(guarded, monkeypatch):
    monkeypatch.setitem(sys.modules, "redis", None)
    with pytest.raises(ConfigError, match="install"):
        guarded(limits=[limit()], store="unix:///nowhere")


@pytest.mark.parametrize(
    "store", ["redis://redis.invalid", "redis://?host=redis.invalid", "redis://localhost@r.invalid"]
)
def test_a_file_that_was_only_found_names_no_redis_beyond_loopback(write, store):
    """No call is made here, so nothing connects."""
    write("toolhost.toml", CONFIG.format(store=store))
    with pytest.raises(ConfigError, match="name it with --config"):
        Host.from_plugins()
    Host.from_plugins("toolhost.toml").close()


@pytest.mark.parametrize("store", ["redis://localhost", "redis://127.0.0.1:1/2", "redis://[::1]", "unix:///nowhere"])
def test_a_file_that_was_only_found_may_name_a_local_redis(write, store):
    write("toolhost.toml", CONFIG.format(store=store))
    with Host.from_plugins() as host:
        assert host.settings("policy")["store"] == store


@pytest.mark.parametrize(
    ("rate", "problem"), [("10", "not a rate"), ("1,000/day", "not a rate"), ("0/day", "allows nothing")]
)
def test_a_wrong_rate_is_an_error(guarded, rate, problem):
    with pytest.raises(ConfigError, match=f"limit 1: .*{problem}"):
        guarded(limits=[limit(rate)])


def total(rate="500/day", **more):
    return {"tools": ["refund"], "rate": rate, "cost": "arguments.amount", **more}


def paid(host, *amounts, **arguments):
    return [host.dispatch("refund", {"amount": amount, **arguments}).ok for amount in amounts]


def test_sums_are_exact(limited):
    host = limited(total("0.6/day"))
    assert paid(host, "0.1", "0.2", "0.30000000000000000000001", 0.3, "1e-30", 0) == [1, 1, 0, 1, 0, 1]


def test_a_cost_is_calculated_in_decimals(limited):
    host = limited(total("0.3/day", cost="arguments.amount * 3"))
    assert paid(host, "0.10", "0.01") == [True, False]


@pytest.mark.parametrize(
    ("value", "cause"),
    [(-1, "negative"), ("many", "not a number"), (None, "not a number"), (True, "not a number"), ("NaN", "digits")],
)
def test_an_unreadable_cost_denies(guarded, value, cause):
    host = guarded(limits=[total(tools=["echo"], cost="arguments.value", then="ask")], approver=lambda call: True)
    error = host.dispatch("echo", {"value": value}).error
    assert error.code == "denied"
    assert cause in error.message


def test_a_refusal_says_when_enough_will_be_free(limited, clock):
    host = limited(total("100/minute"))
    for amount in (10, 50, 40):
        assert paid(host, amount)
        clock[0] += 10
    assert host.dispatch("refund", {"amount": 30}).error.message == (
        "refund did not run: the limit is a total of 100 per minute for each caller; try again in 40 seconds"
    )
    assert "this call alone is over" in host.dispatch("refund", {"amount": 101}).error.message
    clock[0] += 40
    assert paid(host, 61, 60, 1) == [False, True, False]


def test_a_key_has_one_count_for_all_callers_however_it_is_spelt(limited):
    host = limited(limit("1/day", tools=["quote"], key="arguments.code"))
    calls = [("ann", 7), ("bob", "7"), ("bob", 8), ("ann", "007")]
    answers = [host.scoped(caller=name).dispatch("quote", {"lines": [], "code": code}).ok for name, code in calls]
    assert answers == [True, False, True, True]


def test_a_key_can_be_counted_for_each_caller(guarded):
    host = guarded(limits=[total("10/day", key="arguments.order", per="caller")])
    ann, bob = host.scoped(caller="ann"), host.scoped(caller="bob")
    assert paid(ann, 10, 1) + paid(bob, 10) + paid(ann, 10, order="B") == [True, False, True, True]


def test_namesakes_of_two_issuers_have_two_counts(guarded):
    host = guarded(limits=[total("10/day")])
    assert [paid(host.scoped(caller="ann", attributes={"iss": iss}), 10) for iss in "aba"] == [[1], [1], [0]]


def test_a_call_over_an_asking_limit_counts_once_approved(limited):
    asked = []
    approver = lambda call: asked.append(call.approval_reason) or True  # noqa: E731
    host = limited(total("100/day", then="ask"), total("200/day"), approver=approver)
    assert paid(host, 100, 60, 41, 40) == [True, True, False, True]
    assert asked == ["this goes over a total of 100 per day for each caller"] * 2
    assert audit_lines(host)[1]["asked_by_limit"] == "limit 1"


def test_a_yes_to_another_question_is_no_yes_to_going_over(limited):
    def approve_after_another_call(call):
        return call.arguments["amount"] == 70 or paid(host, 70) == [True]

    host = limited(total("100/day", then="ask"), auto_approve=[], approver=approve_after_another_call)
    assert "a person will be asked" in host.dispatch("refund", {"amount": 50}).error.message


def test_an_edit_is_what_counts(limited):
    host = limited(total("100/day"), auto_approve=[], approver=lambda call: Approved(arguments={"amount": 40}))
    assert paid(host, 1, 1, 1) == [True, True, False]


def test_a_logging_limit_stops_nothing(limited):
    host = limited(total("10/day", then="log"))
    assert paid(host, 10, 1, -1) == [True] * 3
    assert [line.get("logged_by_limit") for line in audit_lines(host)] == [None, "limit 1", "limit 1"]


def test_what_never_starts_is_given_back(limited):
    class Closed:
        @hookimpl
        async def toolhost_wrap_call(self, call, proceed):
            return Result.failure("denied", "closed") if call.arguments["order"] == "B" else await proceed()

    host = limited(total("10/day"), plugins=[Closed()])
    assert paid(host, 10, 10, order="B") + paid(host, 10, 10) == [False, False, True, False]


@pytest.mark.parametrize(("no_effect", "runs"), [(True, 2), (False, 1)])
def test_a_failure_counts_unless_it_surely_did_nothing(guarded, no_effect, runs):
    @tool
    def refund(amount: int):
        raise ToolError("no", no_effect=no_effect)

    host = guarded(tools=[refund], limits=[total("10/day")])
    paid(host, 10, 10)
    assert [line["status"] for line in audit_lines(host)].count("tool_error") == runs


def test_a_repeat_is_not_counted(limited):
    host = limited(total("20/day"))
    assert all(host.dispatch("refund", {"amount": 10}, idempotency_key=key).ok for key in "aaabba")
    assert paid(host, 1) == [False]


def test_an_idempotent_call_that_runs_again_is_counted_once(limited):
    runs = []

    @tool(idempotent=True)
    def refund(amount: int):
        runs.append(amount)
        if len(runs) == 1:
            raise ToolError("the line went dead", outcome_unknown=True)

    host = limited(total("10/day"), tools=[refund])
    assert [host.dispatch("refund", {"amount": 10}, idempotency_key="k").ok for _ in range(2)] == [False, True]
    assert paid(host, 1) == [False]


def test_a_count_outlasts_a_new_amount_in_a_new_host(limited):
    assert paid(limited(total("500/day")), 300) == [True]
    assert paid(limited(total("400 per 24 hours", name="renamed")), 101, 100) == [False, True]


def test_counts_hold_across_commands(cli, write):
    write("toolhost.toml", 'require = ["policy"]\n[[plugins.policy.limits]]\ntools = ["*"]\nrate = "1/hour"')
    assert [cli("call", "calculate", "expression=1").returncode == 0 for _ in range(2)] == [True, False]


def test_ended_counts_are_pruned(guarded, clock, tmp_path):
    host = guarded(limits=[total("10/minute", key="arguments.order")], store=str(tmp_path / "policy.db"))
    for order in "abc":
        paid(host, 1, 1, order=order)
    clock[0] += 3601
    paid(host, 1)
    query = "SELECT (SELECT count(*) FROM toolhost_policy_counters), (SELECT count(*) FROM toolhost_policy_uses)"
    assert sqlite3.connect(tmp_path / "policy.db").execute(query).fetchone() == (1, 1)


def test_without_its_store_a_limited_tool_does_not_run(guarded, write):
    host = guarded(limits=[limit()], store=str(write("policy.db", "This is no database, but it is not empty.")))
    assert "the store that counts its calls can't be used" in host.dispatch("echo").error.message
    assert host.dispatch("quote", {"lines": []}).ok


@pytest.mark.parametrize(
    ("rate", "start", "end"),
    [
        ("1/year", "2027-03-01", "2028-03-01"),
        ("1/month", "2026-01-15", "2026-02-15"),
        ("1 per 2 months", "2026-12-31", "2027-02-28"),
    ],
)
def test_months_are_the_calendars(rate, start, end):
    start, end = (datetime.fromisoformat(day).replace(tzinfo=UTC).timestamp() for day in (start, end))
    assert read_rates(rate)[0].end(start) == end


@pytest.mark.parametrize(
    ("more", "problem"),
    [
        ({"cost": "arguments.amuont"}, "did you mean amount"),
        ({"tools": ["refund", "echo"]}, "which echo lacks"),
        ({"cost": "tool"}, "must be a number"),
        ({"key": "lookups.order"}, "only rules have"),
        ({"cost": None, "rate": "1.5/day"}, "counted whole"),
        ({"approvers": ["mia"]}, "has approvers, but denies"),
    ],
)
def test_a_wrong_limit_is_an_error_at_start(guarded, more, problem):
    with pytest.raises(ConfigError, match=problem):
        guarded(limits=[total(**more)])


def test_a_cancelled_call_that_never_started_is_given_back(guarded, eventually):
    host, draw = guarded(limits=[total("1000/day")]), random.Random(1)

    async def give_up_at_random():
        for _ in range(100):
            call = asyncio.create_task(host.adispatch("refund", {"amount": 1}))
            await asyncio.sleep(draw.uniform(0, 0.002))
            call.cancel()
            await asyncio.wait([call])

    assert paid(host, 1) == [True]
    asyncio.run(give_up_at_random())
    eventually(lambda: usage(host)[0]["counts"][0]["used"] == str(len(audit_lines(host, "tool_started"))))


def test_namesakes_with_one_key_are_each_counted(guarded):
    @tool(idempotent=True)
    def refund(amount: int): ...

    host = guarded(tools=[refund], limits=[total(per="tool")])
    views = [host.scoped(caller="ann", attributes={"iss": iss}) for iss in "ab"]
    assert [view.dispatch("refund", {"amount": 400}, idempotency_key="k").ok for view in views] == [True, False]


@pytest.mark.parametrize(("one", "other"), [(100, "1E+2"), (-7, "-7.0"), (0.5, "0.50")])
def test_a_number_is_one_key(guarded, one, other):
    assert paid(guarded(limits=[limit("1/day", ["refund"], key="arguments.amount")]), one, other) == [True, False]


def test_usage_gives_the_fullest_counts(limited, clock):
    host = limited(total("100/minute", name="refunds"))
    for caller, amount in (("old", 99), ("ann", "9.50"), ("bob", 40), ("eve", 1)):
        assert paid(host.scoped(caller=caller), amount) == [True]
        clock[0] += 61 if caller == "old" else 0
    [row] = usage(host, 2)
    assert (row["name"], row["amount"], row["more"]) == ("refunds", "100", True)
    assert [(count["of"], count["used"]) for count in row["counts"]] == [("bob", "40"), ("ann", "9.50")]


def test_a_label_shows_no_secret(limited):
    host = limited(total(key="arguments.password"))
    assert paid(host, 1, 2, password="hunter2-x9") == [True, True]
    assert [(count["of"], count["used"]) for count in usage(host)[0]["counts"]] == [("***", "3")]


def test_a_reset_empties_only_the_count_that_it_names(limited):
    host = limited(total("10/day"))
    views = [host.scoped(caller="ann", attributes={"iss": iss}) for iss in "ab"]
    assert paid(views[0], 4, 6) + paid(views[1], 9) == [True] * 3
    fullest = usage(host)[0]["counts"][0]["id"]
    assert reset_count(Policy(host.settings("policy")), host, fullest) == ("limit 1", 10)
    assert paid(views[0], 10, 1) + paid(views[1], 2) == [True, False, False]


def test_a_call_that_outlasts_a_reset_gives_nothing_back(limited):
    @tool
    def refund(amount: int):
        if amount == 7:
            reset_count(Policy(host.settings("policy")), host, usage(host)[0]["counts"][0]["id"])
            raise ToolError("no", no_effect=True)

    host = limited(total("10/day"), tools=[refund])
    assert paid(host, 7, 10, 1) == [False, True, False]
