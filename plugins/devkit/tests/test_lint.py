"""The lint rules, and `toolhost lint`."""

import json

import pytest

from toolhost import CommandContext, Tool, hookimpl
from toolhost.testing import check_plugin
from toolhost_devkit.lint import lint_tools

TEXT = {"type": "string", "description": "The city's name"}


def made(description="Find hotels in a city, with their prices.", name="find_hotels", root=None, **properties):
    return Tool(name, description, lambda **given: 1, {"properties": properties, **(root or {})})


def nest(depth):
    return {"type": "object", "description": "Part", "properties": {"inner": nest(depth - 1)}} if depth else TEXT


def rules(*tools):
    return [finding.rule for finding in lint_tools(tools)]


@pytest.mark.parametrize(
    ("tool", "rule"),
    [
        (made(" "), "missing-description"),
        (made("Does stuff with the data."), "vague-description"),
        (made("Обрабатывает данные."), "vague-description"),
        (made("Find hotels."), "vague-description"),
        (made("Ищет гостиницы."), "vague-description"),
        (made(city={"type": "string"}), "undescribed-parameter"),
        (made(p1=TEXT), "meaningless-parameter"),
        (made(city={"description": "The city"}), "untyped-parameter"),
        (made(cities={"type": "array", "description": "The cities"}), "untyped-parameter"),
        (made(options={"type": "object", "description": "Options"}), "open-ended-parameter"),
        (made(limit={"type": "integer", "description": "How many"}), "unbounded-limit"),
        (made(where=nest(3)), "deep-nesting"),
        (made(root={"required": list("abcdefg")}, **dict.fromkeys("abcdefg", TEXT)), "many-required"),
        (made(city={**TEXT, "default": None}), "invalid-default"),
        (made("Find hotels in a city. " * 120), "large-definition"),
        (made(city={**TEXT, "not": {"const": "x"}}), "provider-limits"),
        (made(root={"oneOf": [{"required": ["a"]}, {"required": ["b"]}]}, a=TEXT, b=TEXT), "provider-limits"),
        (made(stars={"type": "object", "description": "By name", "additionalProperties": TEXT}), "provider-limits"),
        (made(city={"type": "text"}), "invalid-definition"),
    ],
)
def test_each_fault_gets_its_rule_and_no_other(tool, rule):
    assert rules(tool) == [rule]
    if rule != "invalid-definition":
        assert rules(tool.replace(lint_ignore=[rule])) == []


@pytest.mark.parametrize(
    "text",
    [
        "Find hotels in a city by price.",
        "Ищет гостиницы в городе по цене.",
        "按价格查找城市里的酒店",
        "Get the hotel prices.",
        "Возвращает цены гостиниц.",
    ],
)
def test_a_good_tool_passes_in_any_language(text):
    assert (
        rules(made(text, city=TEXT, where=nest(2), limit={"type": "integer", "description": "N", "maximum": 9})) == []
    )


@pytest.mark.parametrize(
    ("one", "other", "confusing"),
    [
        (
            ("find_hotels", "Find hotels in a city by price."),
            ("search", "Finds a hotel in the city by its price."),
            True,
        ),
        (("find_hotels", "Ищет гостиницы в городе по цене."), ("search", "Ищет гостиницу по городу и ценам."), True),
        (("area_circle", "Calculate the area of a circle."), ("area_square", "Calculate the area of a square."), False),
        (
            ("find_hotels", "Find hotels in a city by price."),
            ("search", "Find hotels by price; else find_hotels."),
            False,
        ),
    ],
)
def test_tools_that_read_alike(one, other, confusing):
    assert rules(made(one[1], one[0]), made(other[1], other[0])) == ["similar-tools"] * confusing


def test_the_whole_set_has_a_budget():
    many = [made(f"Item a{n} b{n} c{n}. " * 3, f"a{n}") for n in range(130)]
    assert rules(*many).count("large-set") == 2
    assert lint_tools(many, {"*": ["large-set", "similar-tools"]}) == []


def test_the_command_reports_and_can_be_told_to_ignore(cli, write):
    write("mine.py", "from toolhost import tool\n@tool\ndef f(): ...")
    done = cli("--load", "mine.py", "lint", "--json")
    [finding] = json.loads(done.stdout)
    assert done.returncode == 1
    assert finding["rule"] == "missing-description"
    assert finding["tool"] == "f"
    assert bool(finding["fix"])
    assert "Fix: " in cli("--load", "mine.py", "lint", "--plugin", "mine").stdout
    write("toolhost.toml", "[lint.ignore]\nf = ['missing-description']")
    assert cli("--load", "mine.py", "lint").returncode == 0
    write("toolhost.toml", "[lint.ignore]\nf = ['missing-descripton']")
    assert "did you mean missing-description?" in cli("lint").stderr
    assert cli("lint", "--plugin", "gone").returncode == 2


def test_the_contract_check_fails_on_a_finding():
    class Plugin:
        @hookimpl
        def toolhost_register_tools(self):
            return [made("")]

    with pytest.raises(AssertionError, match="missing-description"):
        check_plugin(Plugin())
    with pytest.raises(AssertionError, match="no plugin named gone"):
        check_plugin("gone")


def test_lint_lists_few_lookalikes_for_one_tool():
    tools = [Tool(f"get_{number}", "Give the number of open orders.", lambda: 1) for number in range(20)]
    assert sum(found.rule == "similar-tools" and found.tool == "get_0" for found in lint_tools(tools)) == 5


def test_a_commands_context_leaves_out_the_rules_that_are_switched_off(write):
    write("mine.py", "from toolhost import tool\n@tool\ndef pay(amount: int): ...")
    first, second = CommandContext(allow=["pay"], load=["mine.py"]).lint()
    write("toolhost.toml", f'[lint.ignore]\npay = ["{first["rule"]}"]')
    assert CommandContext(allow=["pay"], load=["mine.py"]).lint() == [second]


def test_a_bad_name_is_an_invalid_definition():
    assert rules(made(name="find hotels")) == ["invalid-definition"]
