import json
from pathlib import Path

import pytest
from click.testing import CliRunner

from toolhost import CommandContext, Host, tool
from toolhost_policy.commands import policy

TOOLS = """
    from decimal import Decimal
    from pathlib import Path
    from toolhost import tool

    @tool
    def refund(amount: Decimal, order: str = "A-1", password: str = "", items: list[dict[str, int]] = []):
        Path("ran").touch()
"""
OVER_100 = ("arguments.amount > 100", "ask")


@pytest.fixture
def command(write):
    """Run `toolhost policy` in this process, under rules that are given as (when, then)."""
    write("shop.py", TOOLS)

    def command(rules, *words, more=""):
        entries = [
            f'[[plugins.policy.rules]]\ntools = ["refund"]\nwhen = "{when}"\nthen = "{then}"' for when, then in rules
        ]
        write("trial.toml", "\n".join(['require = ["policy"]' if entries or more else "", *entries, more]))
        context = CommandContext("trial.toml", load=["shop.py"])
        return CliRunner().invoke(policy, words, obj=context)

    return command


@pytest.fixture
def replayed(command):
    """Make calls with no policy, and give what `replay` finds for those that would not just pass."""

    def replayed(rules, *calls):
        with Host.from_plugins(load=["shop.py"], auto_approve=["refund"]) as host:
            for arguments in calls:
                host.scoped(caller="ann").dispatch("refund", arguments)
        return [json.loads(line) for line in command(rules, "replay", "--json").stdout.splitlines()]

    return replayed


def test_explain_says_which_rules_fire_and_runs_nothing(command):
    more = 'reason = "No interns"\n[[plugins.policy.limits]]\ntools = ["*"]\nrate = "1/day"\n'
    more += '[[plugins.policy.redact]]\ntools = ["*"]\nkeys = ["name"]\npatterns = ["card"]'
    rules = [OVER_100, ("arguments.order != '7'", "deny"), ("attributes.role == 1", "ask"), ("caller == 'bo'", "deny")]
    done = command(rules, "explain", "refund", "amount=149.90", "order=7", "--caller", "bo", more=more)
    assert done.stdout.splitlines() == [
        "rule 1 (ask) fires: arguments.amount > 100",
        "rule 2 (deny) does not fire: arguments.order != '7'",
        "rule 3 (ask) can't be evaluated: attributes.role == 1",
        '  Key not found in map : "role"',
        "rule 4 (deny) fires: caller == 'bo'",
        "limit 1 allows 1/day for each caller",
        "redaction 1 masks the key name, card",
        "The call would be denied: No interns",
    ]
    assert not Path("ran").exists()
    assert not Path("tool_calls.log").exists()


def test_explain_takes_the_rest_of_what_a_rule_sees(command):
    rules = [("attributes.role == 'a' && source == 'mcp' && now.getHours() == 22", "ask")]
    options = ["--attributes", '{"role": "a"}', "--source", "mcp", "--at", "2026-01-15T23:30+01:00"]
    assert "The call would need approval" in command(rules, "explain", "refund", "amount=1", *options).stdout


def test_explain_with_no_rules_still_tells_of_approval(command):
    assert "refund needs approval all the same" in command([], "explain", "refund", "amount=1").stdout


@pytest.mark.parametrize(
    ("words", "problem"),
    [
        (["explain", "refnud"], "did you mean refund"),
        (["explain", "refund"], "amount is required"),
        (["explain", "refund", "amount"], "not KEY=VALUE"),
        (["explain", "refund", "amount=1", "--at", "noon"], "ISO time"),
        (["explain", "refund", "amount=1", "--attributes", "role=a"], "JSON object"),
        (["replay"], "no rules to try"),
    ],
)
def test_wrong_input_is_named(command, words, problem):
    assert problem in str(command([], *words).exception)


def test_replay_reports_each_call_and_the_totals(command, replayed):
    rules = [OVER_100, ("arguments.amount > 1000", "deny"), ("arguments.order == 'B'", "deny")]
    amounts = [{"amount": amount} for amount in (5, "149.90", 5000, "many")]
    found = replayed(rules, *amounts, {"amount": 5, "order": "B" * 600})
    assert [(row["outcome"], row["rules"]) for row in found] == [
        ("ask", ["rule 1"]),
        ("deny", ["rule 2"]),
        ("unknown", ["rule 3"]),
    ]
    first, *_, last = command(rules, "replay").stdout.splitlines()
    assert first.endswith("refund by ann  rule 1: the policy asks about this call (rule 1)")
    assert last == (
        "Of 5 logged call(s), 1 would be denied, 1 would be asked about, 1 can't be told, 1 would pass, "
        "1 never reached the rules."
    )


@pytest.mark.parametrize(
    ("when", "arguments", "outcome", "reason"),
    [
        ("arguments.order == 'A-1' && caller == 'ann' && source == 'python'", {}, "deny", "denies"),
        ("now > timestamp('2020-01-01T00:00:00Z')", {}, "deny", "denies"),
        ("arguments.amount == 1", {"password": "hunter2"}, "deny", "denies"),
        ("has(attributes.role)", {}, "unknown", "attributes.role was not logged"),
        ("arguments.password == 'hunter2'", {"password": "hunter2"}, "unknown", "arguments.password is masked or cut"),
        ("size(arguments.items) > 55", {"items": [{"a": 1}] * 99}, "unknown", "arguments.items is masked or cut"),
        ("size(arguments) > 0", {"order": "B" * 4000}, "unknown", "arguments.order is masked or cut"),
    ],
)
def test_replay_never_guesses(replayed, when, arguments, outcome, reason):
    [row] = replayed([(when, "deny")], {"amount": 1, **arguments})
    assert row["outcome"] == outcome
    assert reason in row["reason"]


def test_replay_tells_what_it_can_beside_a_rule_that_it_cannot(replayed):
    rules = [OVER_100, ("arguments.amount > 1000", "deny"), ("has(attributes.role)", "deny")]
    asked, denied = replayed(rules, {"amount": 101}, {"amount": 1001})
    assert asked["reason"].endswith("since no rule read it then; rule 1 would ask, unless it is denied")
    assert denied["outcome"] == "deny"


def test_replay_reads_what_logrotate_has_moved(replayed):
    replayed([OVER_100], {"amount": 101})
    Path("tool_calls.log").rename("tool_calls.log-20260115")
    assert [row["arguments"]["amount"] for row in replayed([OVER_100], {"amount": 102})] == [101, 102]


def test_replay_reads_a_log_from_before_the_tools_changed(command, write):
    call = {"v": 1, "event": "tool_call", "status": "ok", "tool": "refund", "caller": "\x1b[2J"}
    call |= {"timestamp": "2026-01-15T12:00:00Z", "duration_ms": 1, "call_id": "1"}
    lines = [call | {"arguments": {"sum": 500}}, call | {"tool": "gone", "arguments": {}}, call | {"arguments": "?"}]
    write("old.log", "".join(f"{json.dumps(line)}\n" for line in lines) + '{"torn')
    more = '[[plugins.policy.rules]]\ntools = ["gone"]\nwhen = "arguments.a == 1"\nthen = "deny"'
    shown = command([OVER_100], "replay", "--file", "old.log", more=more).stdout
    assert "refund no longer takes these arguments" in shown
    assert "this host has no tool gone" in shown
    assert "\x1b" not in shown


EXPORT = """
    from pathlib import Path
    from toolhost import tool

    @tool
    def refund(receipt: Path, lines: list[int], items: list[int] = []): ...
"""
NO_ENV = [("arguments.receipt.endsWith('.env')", "deny")]


def test_explain_judges_what_the_function_would_get(command, write):
    write("shop.py", EXPORT)
    assert "The call would be denied" in command(NO_ENV, "explain", "refund", "receipt=.env/", "lines=[]").stdout


@pytest.mark.parametrize(
    ("more", "outcome"),
    [({}, "deny"), ({"items": [1] * 999}, "deny"), ({"lines": [1] * 999}, "unknown")],
    ids=["whole", "an optional argument is cut", "a required argument is cut"],
)
def test_replay_never_judges_a_value_as_it_was_sent(replayed, write, more, outcome):
    write("shop.py", EXPORT)
    [row] = replayed(NO_ENV, {"receipt": ".env/", "lines": [], **more})
    assert row["outcome"] == outcome


SHOP = """
    from decimal import Decimal
    from toolhost import Ask, hookimpl, tool

    @tool
    def refund(amount: Decimal, order: int = 1): ...

    @tool(read_only=True)
    def get_order(id: int): return {"total": 100}

    @tool
    def wipe(): ...

    @hookimpl
    def toolhost_before_call(call):
        return Ask("it is the weekend") if call.tool == "refund" else None
"""
POLICY = """
    require = ["policy"]
    allow = ["shop:*"]
    deny = ["wipe"]
    auto_approve = ["refund"]
    [[plugins.policy.rules]]
    name = "over the order"
    tools = ["refund"]
    lookups.order = { tool = "get_order", arguments = { id = "arguments.order" } }
    when = "arguments.amount > lookups.order.total"
    then = "ask"
    [[plugins.policy.rules]]
    name = "interns"
    tools = ["refund"]
    when = "has(attributes.role) && attributes.role == 'intern'"
    then = "deny"
    [[plugins.policy.rules]]
    name = "unseen"
    tools = ["refund"]
    remember = ["get_order"]
    when = "caller == 'bot' && !history.exists(c, c.arguments.id == arguments.order)"
    then = "deny"
    [[plugins.policy.limits]]
    name = "daily"
    tools = ["refund"]
    rate = "500/day"
    cost = "arguments.amount"
"""
NEEDS_SECRETS = """
    [plugins.policy]
    store = "${NO_SUCH_REDIS}"
    [plugins.store]
    url = "${NO_SUCH_DATABASE}"
    [plugins.mcp_bridge]
    tokens.ci.allow = ["refund"]
    tokens.bot = {}
    auth = { issuer = "https://id.example.com", audience = "a", scopes = { read = ["get_*"], all = ["*"] } }
"""


@pytest.fixture
def shop(write, cli):
    write("shop.py", SHOP)

    def shop(*words, config=POLICY):
        return cli("--config", write("shop.toml", config), "--load", "shop.py", *words)

    return shop


LIMIT = '[[plugins.policy.limits]]\ntools = ["refund"]\nrate = "2/day"'


def spend(*callers):
    with Host.from_plugins("trial.toml", tools=[tool(lambda: 1, name="refund", read_only=True)]) as host:
        return [host.scoped(caller=caller).dispatch("refund").ok for caller in callers]


def test_counts_lists_the_fullest_first(command):
    assert command([], "counts", more=LIMIT).output.splitlines()[1:] == ["  Nothing is counted."]
    spend("ann", "bob", "bob")
    title, fullest, rest = command([], "counts", "--most", "1", more=LIMIT).output.splitlines()
    assert (title, fullest.split()[1:]) == ("limit 1 allows 2 calls per day for each caller", ["2", "bob"])
    assert "raise --most" in rest


def test_reset_takes_an_id_from_counts(command):
    command([], "counts", more=LIMIT)
    assert spend("ann", "ann", "ann") == [True, True, False]
    id = json.loads(command([], "counts", "--json", more=LIMIT).output)[0]["counts"][0]["id"]
    assert command([], "reset", id, more=LIMIT).output == "That count of limit 1 was 2, and is now 0.\n"
    line = json.loads(Path("tool_calls.log").read_text().splitlines()[-1])
    assert (line["event"], line["count"], line["used"]) == ("count_reset", id, "2")
    assert "nothing is counted under" in str(command([], "reset", id, more=LIMIT).exception)
    assert spend("ann") == [True]


@pytest.mark.parametrize(("more", "problem"), [(LIMIT, "gives each count's id"), ("", "there are no limits")])
def test_reset_says_why_it_finds_no_count(command, more, problem):
    assert problem in str(command([], "reset", "ann", more=more).exception)


def test_explain_includes_lookups_counts_and_other_hooks(shop):
    shop("call", "refund", "amount=450", "--yes")
    found = json.loads(shop("policy", "explain", "refund", "amount=101", "--json").stdout)
    assert (found["verdict"], [rule["fires"] for rule in found["rules"]]) == ("deny", [True, False, False])
    assert found["rules"][0]["lookups"] == {"order": {"total": 100}}
    assert found["limits"][0]["counts"] == [{"period": "day", "used": "450", "cost": "101", "over": True}]
    assert found["hooks"] == [{"plugin": "shop", "answer": "ask", "reason": "it is the weekend"}]
    assert shop("policy", "explain", "refund", "amount=50").stdout.splitlines()[-3:] == [
        "  450 used in the last day; this call adds 50",
        "plugin shop asks: it is the weekend",
        "The call would need approval: it is the weekend",
    ]


CASES = """
    at = 2026-01-15T12:00:00
    caller = "bot"
    [[cases]]
    tool = "refund"
    arguments = { amount = "100.01" }
    earlier = [
        { tool = "get_order", arguments = { id = 1 } },
        { tool = "refund", arguments = { amount = 450 }, at = 2026-01-14 },
    ]
    lookups.order = '{"total": 100}'
    expect = "ask"
    rule = "over the order"
    [[cases]]
    caller = "ann"
    tool = "refund"
    arguments = { amount = 51 }
    earlier = [{ tool = "refund", arguments = { amount = 450 } }]
    lookups.order.total = 100
    expect = "deny"
    [[cases]]
    tool = "wipe"
    expect = "deny"
"""


def test_cases_need_no_store_or_secret(shop, write):
    done = shop("policy", "test", write("cases.toml", CASES), config=POLICY + NEEDS_SECRETS)
    assert done.stdout.splitlines()[-2:] == ["No case fired: interns, unseen", "3 of 3 case(s) ended as expected."]
    assert (done.returncode, done.stderr) == (0, "")
    assert not [*Path().glob("*.db*"), *Path().glob("*.log")]


@pytest.mark.parametrize(
    ("old", "new", "status", "problem"),
    [
        ('expect = "ask"', 'expect = "allow"', 1, "case 1: expected allow, got ask: over the order fires"),
        ('rule = "over the order"', 'rule = "daily"', 1, "daily did not fire"),
        ("lookups.order.total = 100", "", 1, "give the result, as lookups.order"),
        ("lookups.order.total", "lookups.ordre.total", 1, "did you mean order"),
        ("amount = 51", "amuont = 51", 1, "refused before any rule"),
        ('tool = "wipe"', 'tool = "whipe"', 1, "there is no tool named whipe"),
        ('expect = "ask"', 'expcet = "ask"', 2, "did you mean expect"),
        ("2026-01-14", "'yesterday'", 2, "yesterday"),
        ("[[cases]]", "[[cases]", 2, "not valid TOML"),
    ],
)
def test_a_miss_is_named(shop, write, old, new, status, problem):
    done = shop("policy", "test", write("cases.toml", CASES.replace(old, new)))
    assert done.returncode == status
    assert problem in done.stdout + done.stderr


def access(shop, *words):
    reports = json.loads(shop("policy", "access", "--json", *words, config=POLICY + NEEDS_SECRETS).stdout)
    return {
        each["through"]: " ".join(tool["access"] for tool in each["tools"] if tool["plugin"] == "shop")
        for each in reports
    }


def test_access_covers_each_token_and_scope(shop):
    pytest.importorskip("toolhost_mcp_bridge")
    assert access(shop) == {
        None: "allowed allowed denied",
        "token ci": "denied denied denied",  # It may not make the look-up that a refund needs.
        "token bot": "allowed allowed denied",
        "scope read": "allowed denied denied",
        "scope all": "allowed allowed denied",
    }
    assert access(shop, "--caller", "ci") == {"token ci": "denied denied denied"}
    assert access(shop, "--attributes", '{"scope": "read other"}') == {"scopes read": "allowed denied denied"}


def test_access_applies_the_rules_that_the_caller_settles(shop):
    def refund_row(*words):
        [row] = [line for line in shop("policy", "access", *words).stdout.splitlines() if " refund " in line]
        return " ".join(row.split())

    daily = "daily (deny): 500/day of arguments.amount for each caller"
    assert refund_row() == f"refund allowed may ask: over the order; {daily}"
    assert refund_row("--caller", "bot") == f"refund allowed may ask: over the order; may deny: unseen; {daily}"
    assert refund_row("--attributes", '{"role": "intern"}').startswith("refund denied interns")


def test_replay_judges_the_attributes_that_rules_read(command):
    noting = [("has(attributes.role) && attributes.role == 'intern' && attributes.api_key != ''", "log")]
    command(noting, "replay")
    with Host.from_plugins("trial.toml", load=["shop.py"], auto_approve=["refund"]) as host:
        for attributes in ({"role": "intern", "api_key": "hunter2", "home": "Bergen"}, {"role": "boss"}, {}):
            assert host.scoped(attributes=attributes).dispatch("refund", {"amount": 1}).ok
    log = Path("tool_calls.log").read_text()
    assert [word in log for word in ('"logged_by_rule":"rule 1"', "hunter2", "Bergen")] == [True, False, False]
    denying = [("has(attributes.role) && attributes.role == 'intern'", "deny")]
    assert command(denying, "replay").stdout.endswith("1 would be denied, 2 would pass.\n")
    assert "api_key is masked" in command(noting, "replay").stdout
    assert "attributes.home was not logged" in command([("has(attributes.home)", "deny")], "replay").stdout


def test_replay_rebuilds_histories_from_the_log(shop):
    with Host.from_plugins(load=["shop.py"], approver=lambda call: True) as host:
        for session, name, arguments in [
            ("1", "get_order", {"id": 1}),
            *((each, "refund", {"amount": 1}) for each in "12"),
        ]:
            host.scoped(caller="bot", session=session).dispatch(name, arguments)
    rows = map(json.loads, shop("policy", "replay", "--json").stdout.splitlines())
    assert [(row["outcome"], row["rules"]) for row in rows] == [
        ("unknown", ["over the order", "interns"]),
        ("deny", ["unseen"]),
    ]


READ = "far_resources/read"


@pytest.fixture
def reading(command, write):
    """Run a command where an unlisted tool has a rule, which reads an argument's default."""
    write(
        "shop.py",
        f"""
        from toolhost import Tool

        def read(uri: str, page: int = 1):
            return uri

        read = Tool("{READ}", "Read.", read, read_only=True, listed=False)
        """,
    )
    more = f"""
        [[plugins.policy.rules]]
        tools = ["{READ}"]
        when = "arguments.uri == 'secret' && arguments.page == 1"
        then = "deny"
        [plugins.mcp_bridge.tokens.ann]
        allow = ["far_*/*"]
        [plugins.mcp_bridge.tokens.bob]
        allow = ["far_*"]
    """
    return lambda *words: command([], *words, more=more)


def test_access_says_who_may_use_an_unlisted_tool(reading):
    reports = json.loads(reading("access", "--json").stdout)
    rows = [(row["access"], row["reason"]) for each in reports for row in each["tools"] if row["tool"] == READ]
    assert rows == [("allowed", None), ("allowed", None), ("denied", "not opened by its token bob")]


def test_replay_judges_a_call_of_an_unlisted_tool(reading):
    with Host.from_plugins(load=["shop.py"]) as host:
        assert host.dispatch(READ, {"uri": "secret"}).ok
    assert json.loads(reading("replay", "--json").stdout)["outcome"] == "deny"


def test_a_case_of_an_unlisted_tool_has_its_defaults(reading, write):
    write("cases.toml", f"[[cases]]\nname = 'c'\ntool = '{READ}'\narguments = {{ uri = 'secret' }}\nexpect = 'deny'")
    assert reading("test", "cases.toml").output.startswith("ok    c\n")


def test_explain_reads_an_unlisted_tools_arguments_by_their_types(reading, write):
    assert "would be denied" in reading("explain", READ, "uri=secret", "page=1").output
    write("strict.toml", "repair = false")
    assert CommandContext("strict.toml", load=["shop.py"]).read_arguments(READ, ["page=1"]) == {"page": 1}
