"""Hooks and approvers see what the function gets, and a fingerprint stands for just that."""

import dataclasses
import enum
import inspect
import itertools
import uuid
from collections.abc import Iterable
from datetime import date, datetime
from decimal import Decimal
from fractions import Fraction
from pathlib import Path
from typing import Annotated, Any, Literal

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic import (
    AfterValidator,
    BaseModel,
    Field,
    FilePath,
    HttpUrl,
    PlainSerializer,
    SecretStr,
    StringConstraints,
    TypeAdapter,
    create_model,
    model_validator,
)
from typing_extensions import TypedDict

from toolhost import Approved, Call, Host, Inject, Tool, ToolError, hookimpl, nonblocking, tool

ID = "0a1b2c3d-0000-4000-8000-00000000abcd"
MOMENTS = ["2026-01-01T12:00:00+02:00", "2026-01-01T10:00:00Z", "2026-01-01T11:00:00Z"]
Tidy = Annotated[str, StringConstraints(strip_whitespace=True, to_lower=True)]
Cents = Annotated[int, AfterValidator(lambda units: units * 100)]


class Colour(enum.Enum):
    RED = "red"
    BLUE = "blue"


class Watcher:
    def __init__(self):
        self.calls = []

    @hookimpl
    @nonblocking
    def toolhost_before_call(self, call):
        self.calls.append((call.arguments, call.fingerprint))


# Each type has spellings of a few values, and a way to read the JSON that a hook sees without converting it again.
TYPES = {
    "int": (int, [1, 1.0, "1", 2], int),
    "float": (float, [1, 1.0, 1.5, 2], float),
    "text": (str, ["1.1", "1.10", "a"], str),
    "decimal": (Decimal, [5, 5.0, "5.00", "5.01"], lambda seen: Decimal(str(seen))),
    "path": (Path, [".env", ".env/", "./.env", "a//b"], Path),
    "uuid": (uuid.UUID, [ID, ID.upper(), str(uuid.UUID(int=1))], uuid.UUID),
    "url": (HttpUrl, ["https://Admin.example.com", "https://admin.example.com:443/", "https://b.example"], HttpUrl),
    "tidy": (Tidy, ["Salaries ", "salaries", "orders"], str),
    "cents": (Cents, [1, 100, 2], int),
    "day": (date, ["2026-01-31", "2026-02-01"], date.fromisoformat),
    "moment": (datetime, MOMENTS, datetime.fromisoformat),
    "colour": (Colour, ["red", "blue"], Colour),
    "secret": (SecretStr, ["one", "two"], SecretStr),
    "set": (frozenset[Tidy], [["A", "b"], ["b", "a"], ["a"]], frozenset),
    "list": (list[Path], [["a/", "b"], ["a", "b"], ["b", "a"]], lambda seen: list(map(Path, seen))),
    "mapping": (dict[Tidy, int], [{"A": 1, "b": 2}, {"b": 2, "a": 1}, {"a": 2}], dict),
    "optional": (Path | None, [None, "a/", "a"], lambda seen: seen and Path(seen)),
}


@dataclasses.dataclass
class Part:
    kind: str
    has_alias: bool
    default: str

    def declared(self, name):
        """Give its hint and its default, which is the value of its first spelling."""
        hint, spellings, _ = TYPES[self.kind]
        adapter = TypeAdapter(hint)
        value = adapter.validate_json(TypeAdapter(Any).dump_json(spellings[0]))
        hint = Annotated[hint, Field(alias=name.upper())] if self.has_alias else hint
        defaults = {"none": inspect.Parameter.empty, "plain": value, "field": Field(value)}
        return hint, defaults.get(self.default, Field(default_factory=lambda: value))


parts = st.builds(
    Part, st.sampled_from(list(TYPES)), st.booleans(), st.sampled_from(["none", "plain", "field", "made"])
)
signatures = st.dictionaries(st.sampled_from("abc"), parts, min_size=1)


def tool_of(signature, shape, received):
    """Make a tool whose fields are its parameters, those of its `args` model, or those of one model parameter."""
    declared = {name: part.declared(name) for name, part in signature.items()}
    fields = {
        name: (hint, ... if default is inspect.Parameter.empty else default)
        for name, (hint, default) in declared.items()
    }
    model = create_model("Fields", **fields)
    if shape == "args":
        return Tool("f", "", lambda **values: received.append(values), args=model, read_only=True)
    if shape == "nested":
        declared = {"inner": (model, inspect.Parameter.empty)}
    keyword = inspect.Parameter.KEYWORD_ONLY
    parameters = [inspect.Parameter(name, keyword, annotation=h, default=d) for name, (h, d) in declared.items()]

    def f(**values):
        bound = f.__signature__.bind(**values)
        bound.apply_defaults()
        received.append(dict(bound.arguments.get("inner", bound.arguments)))

    f.__signature__ = inspect.Signature(parameters)
    return Tool("f", "", f, read_only=True)


@settings(max_examples=200)
@given(signatures, st.sampled_from(["parameters", "args", "nested"]), st.data())
def test_for_any_signature_the_view_is_the_functions(tmp_path, signature, shape, data):
    keys = {name: name.upper() if part.has_alias else name for name, part in signature.items()}
    spellings = {keys[name]: st.sampled_from(TYPES[part.kind][1]) for name, part in signature.items()}
    needed = {keys[name] for name, part in signature.items() if part.default == "none"}
    sent = st.fixed_dictionaries(
        {key: spellings[key] for key in sorted(needed)},
        optional={k: v for k, v in spellings.items() if k not in needed},
    )
    watcher, received = Watcher(), []
    with Host([tool_of(signature, shape, received)], plugins=[watcher], log=tmp_path / "log") as host:
        for arguments in data.draw(st.lists(sent, min_size=4, max_size=4)):
            result = host.dispatch("f", {"inner": arguments} if shape == "nested" else arguments)
            assert result.ok, result.error
    for (seen, _), got in zip(watcher.calls, received, strict=True):
        seen = seen["inner"] if shape == "nested" else seen
        for name, part in signature.items():
            if keys[name] not in seen:
                assert part.kind == "secret"  # Such a default is the operator's, and is never shown.
                assert got[name] == SecretStr("one")
                continue
            assert TYPES[part.kind][2](seen[keys[name]]) == got[name]
            if part.kind in ("path", "uuid", "url", "tidy"):
                assert seen[keys[name]] == str(got[name])
    for (one, got_one), (other, got_other) in itertools.combinations(zip(watcher.calls, received, strict=True), 2):
        assert (one[1] == other[1]) == (got_one == got_other)


def view_of(func, arguments, **options):
    checked = Host([tool(func, name="f", **options)], log="-").check("f", arguments)
    assert checked.ok, checked.error
    return checked.value, checked.meta["fingerprint"]


def taking(hint):
    def f(value): ...

    f.__annotations__["value"] = hint
    return f


class Hidden(BaseModel):
    table: Annotated[str, PlainSerializer(lambda text: "nothing")] = Field(serialization_alias="other")
    force: bool = Field(False, exclude=True)


class Filter(TypedDict):
    since: Annotated[date, Field(alias="from")]


@dataclasses.dataclass
class Line:
    item: Annotated[Tidy, Field(alias="sku")]
    count: int = 1


@pytest.mark.parametrize(
    ("hint", "sent", "seen"),
    [
        (Hidden, {"table": "pay", "force": True}, {"table": "pay", "force": True}),
        (Filter, {"from": "2026-01-31"}, {"from": "2026-01-31"}),
        (list[Line], [{"sku": " A"}], [{"sku": "a", "count": 1}]),
        (Iterable[Path], ["a/"], ["a"]),
        (Annotated[str, AfterValidator(Fraction)], "2/4", "1/2"),
        (Annotated[int, AfterValidator(lambda id: object())], 7, 7),
        (bytes, "abc", "abc"),
        (dict[int, Path], {"01": "a/"}, {"1": "a"}),
    ],
    ids=["serializers", "typed dict", "dataclass", "iterable", "own type", "no form", "bytes", "keys"],
)
def test_a_value_is_shown_whatever_its_type_says(hint, sent, seen):
    assert view_of(taking(hint), {"value": sent})[0] == {"value": seen}


class Delete(BaseModel):
    kind: Literal["delete"] = "delete"


class Archive(BaseModel):
    kind: Literal["archive"] = "archive"


class Card(BaseModel):
    number: str
    _number: str = ""

    @model_validator(mode="after")
    def hide(self):
        self._number, self.number = self.number, "hidden"
        return self


class Open(BaseModel, extra="allow"):
    amount_due: int = Field(alias="amountDue")


@dataclasses.dataclass
class Mail:
    cc: str = ""
    to: list[str] = dataclasses.field(default_factory=list)

    def __post_init__(self):
        self.to, self.cc = [*self.to, self.cc], ""


def twin(kind):
    return create_model("Args", kind=(Literal[kind], kind))


@pytest.mark.parametrize(
    ("hint", "one", "other"),
    [
        (Open, {"amountDue": 5000, "amount_due": 1}, {"amountDue": 9, "amount_due": 1}),
        (Mail, {"cc": "a"}, {"cc": "b"}),
        (twin("refund") | twin("charge"), {"kind": "refund"}, {"kind": "charge"}),
        (Delete | Archive, {"kind": "delete"}, {"kind": "archive"}),
        (Card, {"number": "1"}, {"number": "2"}),
        (Annotated[int, AfterValidator(lambda id: object())], 1, 2),
        (Any, 1, "1"),
        (Any, 1, True),
        (Any, {"a": None}, {}),
        (int, 10**30, 10**30 + 1),
        (Decimal, "1." + "0" * 40 + "1", "1"),
    ],
)
def test_other_values_have_another_fingerprint(hint, one, other):
    assert view_of(taking(hint), {"value": one})[1] != view_of(taking(hint), {"value": other})[1]


def test_an_extra_field_cannot_pass_for_one_that_has_an_alias(make_host):
    sent = {"amountDue": 5000, "amount_due": 1}
    assert view_of(taking(Open), {"value": sent})[0] == {"value": sent}
    assert not make_host([tool(lambda **fields: 1, name="f", args=Open)]).check("f", sent).ok


class Node(BaseModel):
    child: "Node | None" = None


def test_a_deep_value_is_walked_once():
    chain = {}
    for _ in range(60):
        chain = {"child": chain}
    assert view_of(taking(Node), {"value": chain})[1] != view_of(taking(Node), {"value": chain["child"]})[1]


def test_a_part_that_links_to_its_parent_is_shown_without_the_link():
    def link(node):
        node.child.child = node
        return node

    seen, _ = view_of(taking(Annotated[Node, AfterValidator(link)]), {"value": {"child": {}}})
    assert seen == {"value": {"child": {}}}


def test_a_secret_inside_a_default_is_never_shown():
    class Login(BaseModel):
        user: str
        word: SecretStr

    def f(login: Login = Login(user="u", word="hunter22"), pool: list[SecretStr] = [SecretStr("hunter22")]): ...  # noqa: B006, B008

    assert view_of(f, {})[0] == {"login": {"user": "u"}}


def test_a_secret_is_masked_as_the_function_got_it(make_host):
    def login(password: Tidy):
        raise ToolError(f"{password} is wrong")

    result = make_host([tool(login, read_only=True)]).dispatch("login", {"password": " Hunter2-4711 "})
    assert result.error.message == "*** is wrong"


def test_nothing_is_converted_again_after_the_run(make_host, write):
    def remove(path: FilePath, why: str, call: Inject[Call]):
        path.unlink()
        return call.arguments["why"]

    host = make_host([tool(remove)], approver=editing(why="b"))
    assert host.dispatch("remove", {"path": str(write("x.txt", "")), "why": "a"}).value == "b"


def test_a_fingerprint_names_its_tool(make_host):
    host = make_host([tool(lambda: 1, name="a"), tool(lambda: 1, name="b")])
    assert host.check("a").meta["fingerprint"] != host.check("b").meta["fingerprint"]


def test_a_fingerprint_outlasts_a_new_optional_parameter():
    class Before(BaseModel):
        amount: Decimal

    class After(Before):
        note: str = "none"

    def before(order: Before): ...

    def after(order: After, urgent: bool | str = False): ...

    sent = {"order": {"amount": 5}}
    assert view_of(before, sent)[1] == view_of(after, sent)[1]


def test_a_written_schemas_default_counts_as_given():
    schema = {"type": "object", "properties": {"limit": {"type": "integer", "default": 5}}}
    assert view_of(lambda limit: 1, {}, schema=schema) == view_of(lambda limit: 1, {"limit": 5}, schema=schema)


@pytest.mark.parametrize("isolate", [False, True])
def test_a_default_that_is_made_anew_is_shown_but_tells_no_calls_apart(make_host, isolate):
    def create(id: uuid.UUID = Field(default_factory=uuid.uuid4)):  # noqa: B008
        return id

    watcher = Watcher()
    host = make_host([tool(create, read_only=True, isolate=isolate)], plugins=[watcher])
    ids = [host.dispatch("create").value for _ in range(2)]
    assert [seen["id"] for seen, _ in watcher.calls] == ids
    assert watcher.calls[0][1] == watcher.calls[1][1]


def test_a_default_that_is_the_operators_key_is_never_shown():
    def search(query: str, api_key: str = "k3y-0f-the-0perat0r", pin: SecretStr = SecretStr("1234")): ...  # noqa: B008

    assert view_of(search, {"query": "a"})[0] == {"query": "a"}


@pytest.mark.parametrize("hint", [list[int], list[Cents]])
def test_what_the_function_does_to_its_values_changes_no_view(make_host, hint):
    def spoil(value, call: Inject[Call]):
        before = list(value)
        value.clear()
        return call.arguments == {"value": before}

    spoil.__annotations__["value"] = hint
    assert make_host([tool(spoil, read_only=True)]).dispatch("spoil", {"value": [1]}).value is True


def test_reading_an_iterable_leaves_it_whole_for_the_function(make_host):
    def total(numbers: Iterable[int]):
        return sum(numbers)

    assert (
        make_host([tool(total, read_only=True)], plugins=[Watcher()]).dispatch("total", {"numbers": [1, 2]}).value == 3
    )


def test_a_call_keeps_what_was_sent_beside_what_the_function_gets(make_host):
    def pay(amount: Cents, call: Inject[Call], note: str = ""):
        return [call.sent_arguments, call.arguments]

    result = make_host([tool(pay, read_only=True)]).dispatch("pay", {"amount": "5"})
    assert result.value == [{"amount": 5}, {"amount": 500, "note": ""}]


def editing(**edits):
    return lambda call: Approved(arguments={**call.arguments, **edits})


def test_an_edit_converts_no_other_argument_twice(make_host):
    def pay(amount: Cents, note: str, id: uuid.UUID = Field(default_factory=uuid.uuid4)):  # noqa: B008
        return [amount, note]

    result = make_host([tool(pay)], approver=editing(note="b")).dispatch("pay", {"amount": 5, "note": "a"})
    assert result.value == [500, "b"]
    assert result.meta["edits"] == {"note": "b"}


def test_an_edit_adds_no_default(make_host):
    class Changes(BaseModel):
        name: str | None = None
        email: str | None = None

    def update(changes: Changes):
        return changes.model_dump(exclude_unset=True)

    def approver(call):
        return Approved(arguments={"changes": {**call.arguments["changes"], "name": "B"}})

    assert make_host([tool(update)], approver=approver).dispatch("update", {"changes": {"name": "A"}}).value == {
        "name": "B"
    }


@pytest.mark.parametrize(
    ("hint", "sent", "edit", "got"),
    [
        (list[Path], ["a/", "b"], ["a", "c"], ["a", "c"]),
        (list[Cents], [1, 2], [200], [200]),
        (list[Cents], [1, 2], [100, 3], None),
        (Annotated[list[int], AfterValidator(sorted)], [2, 1], [1, 3], [1, 3]),
        (Cents, 5, 400, None),
        (Path, "a", "b/", "b"),
    ],
)
def test_an_edit_runs_only_if_the_function_gets_what_was_meant(make_host, hint, sent, edit, got):
    def echo(value):
        return value

    echo.__annotations__["value"] = hint
    assert make_host([tool(echo)], approver=editing(value=edit)).dispatch("echo", {"value": sent}).value == got


def test_secrets_move_with_their_items(make_host):
    def add(users: list[dict[str, str]]):
        return users

    users = [{"name": "a", "password": "for-aaaa"}, {"name": "b", "password": "for-bbbb"}]
    host = make_host(
        [tool(add)], approver=lambda call: Approved(arguments={"users": call.masked_arguments["users"][::-1]})
    )
    assert host.dispatch("add", {"users": users}).value == users[::-1]
