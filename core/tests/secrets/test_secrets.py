"""Secrets stay out of the log and out of error messages."""

import json
import string
from typing import Any
from urllib.parse import urlencode

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import BaseModel, SecretStr

from toolhost import Host, Tool, ToolError, tool
from toolhost._secrets.secrets import Secrets
from toolhost._secrets.walks import cut_down
from toolhost.testing import audit_lines


class Login(BaseModel):
    pin: SecretStr
    port: int = 0


S = "s3cr'et\"-пароль"


@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        ("connect", {"login": {"pin": S}}),
        ("connect", {"login": {"pin": [S]}}),
        ("connect", {"login": {"pin": S, "port": S}}),
        ("connect", {"login": {"pinn": S}}),
        ("connect", {"login": json.dumps({"pin": S})}),
        ("connect", {"login": json.dumps({"pin": S})[:-1]}),
        ("connect", {"more": {"a": [{"X-Api-Key": S, "AUTHORIZATION": f"Bearer {S}"}]}}),
        ("connect", {"more": {"dbPassword": S, "url": f"https://example.com/?token={S}"}}),
        ("connect", json.dumps({"login": {"pin": S}})[:-2]),
        ("connect", {"login": json.dumps({"pinn": S})}),
        ("conect", {"login": {"pin": S}}),
    ],
)
def test_secrets_reach_neither_the_log_nor_an_error(make_host, name, arguments):
    @tool(read_only=True)
    def connect(login: Login | None = None, more: dict[str, Any] | None = None):
        pin = login and login.pin.get_secret_value()
        raise ToolError(f"refused {pin} {pin!r} {json.dumps(pin)} {more}")

    host = make_host([connect])
    result = host.dispatch(name, arguments)
    assert not result.ok
    assert "s3cr" not in result.text + host.log_path.read_text(encoding="utf-8")


def test_a_token_count_is_no_secret(make_host):
    host = make_host()
    host.dispatch("f", {"max_tokens": 5, "token": 123456})
    assert audit_lines(host)[0]["arguments"] == {"max_tokens": 5, "token": "***"}


@pytest.mark.parametrize(
    ("secret", "quote"),
    [
        ("open sesame 42", lambda text: urlencode({"p": text})),
        ("it's-sesame", lambda text: repr(json.dumps(text))),
        ("пароль-sesame", lambda text: repr(json.dumps(text))),
        ("-----BEGIN-----\nsesame-one\nsesame-two\n-----END-----", lambda text: text.replace("\n", "\n  | ")),
    ],
)
def test_a_hinted_secret_is_masked_beside_a_hand_written_schema_however_it_is_quoted(make_host, secret, quote):
    @tool(schema={"properties": {"pin": {"type": "string"}}, "required": ["pin"]}, read_only=True)
    def connect(pin: SecretStr):
        raise ToolError(quote(pin.get_secret_value()))

    host = make_host([connect])
    assert "sesame" not in host.dispatch("connect", {"pin": secret}).text + host.log_path.read_text(encoding="utf-8")


def test_a_secret_inside_a_string_stays_out_of_the_traceback(make_host):
    host = make_host([Tool("f", "", lambda body: int(body), read_only=True)])
    host.dispatch("f", {"body": '{"password": "open-sesame"}'})
    assert "sesame" not in host.log_path.read_text(encoding="utf-8")


@pytest.mark.parametrize(
    "tokens", [["limit", "must", "be"], [str(n) for n in range(1000, 1300)]], ids=["words", "many"]
)
def test_masking_leaves_a_refusal_readable(make_host, tokens):
    def f(tokens: list[str], limit: int): ...

    result = make_host([Tool("f", "", f)]).dispatch("f", {"tokens": tokens, "limit": "x"})
    assert result.error.message == 'limit must be an integer; got "x"'


@given(
    st.text(string.printable + "я東", max_size=700),
    st.sampled_from(["password", "API_KEY", "accessToken", "client_secret", "Authorization"]),
    st.sampled_from([str, repr, json.dumps, lambda text: text.encode(), int]),
    st.sampled_from([ToolError, RuntimeError]),
    st.none() | st.integers(0, 200),
    st.sampled_from(["a", "n", "unknown"]),
)
def test_a_secret_appears_in_no_log_line_or_error(tmp_path, tail, key, quote, error, cut, field):
    secret = "Zq9XzQ7w" + tail + "Kp4"

    def f(a: list[dict[str, str]] = (), n: int = 0):
        raise error(f"refused {quote(a[0][key])}")

    with Host([Tool("f", "", f, read_only=True)], log=tmp_path / "calls.log") as host:
        result = host.dispatch("f", json.dumps({field: [{key: secret}]})[:cut])
    assert "Zq9X" not in result.text + host.log_path.read_text(encoding="utf-8")


words = st.sampled_from(
    [
        *("tea", "a" * 600, "x\ny", "password", "PAſſWORD", "credentİal", "credentıal", "toKen=abc123xyz", "name"),
        *("value", "curl", "-u", "bob:hunter22", "https://a:hunter22@b", "Cookie", "--jwt", "iban", "AKIA" + "A" * 16),
    ]
)
leaves = words | st.sampled_from([None, True, 12, 1.5e300])
tables = st.recursive(
    leaves,
    lambda inner: (
        st.dictionaries(words, inner, max_size=3)
        | st.builds(lambda row, count, rest: [row] * count + rest, inner, st.sampled_from([0, 8, 49]), st.lists(leaves))
    ),
    max_leaves=3,
)


@given(tables, st.sampled_from([frozenset(), frozenset({"iban"})]))
def test_a_long_list_is_spared_the_walk_only_where_that_finds_nothing(data, mask):
    class Walking(Secrets):
        def _is_surely_clean(self, value, text=None):
            return False

    quick, walking = Secrets(data, mask=mask), Walking(data, mask=mask)
    assert quick.found == walking.found
    assert quick.masked(data) == walking.masked(data)


@given(tables, st.booleans())
def test_arguments_are_spared_the_walk_only_where_that_finds_nothing(data, ascii_only):
    arguments = {"rows": data}
    quick, walking = Secrets(arguments, text=json.dumps(arguments, ensure_ascii=ascii_only)), Secrets(arguments)
    assert quick.found == walking.found
    assert quick.masked(arguments) == walking.masked(arguments)


def test_a_secrets_name_is_known_through_its_escapes(make_host):
    host = make_host([Tool("f", "", lambda data: 1, read_only=True)])
    assert host.dispatch("f", r'{"data": {"\u0070assword": "Zq9X7rT2"}}' + " " * 50).ok
    assert audit_lines(host)[0]["arguments"] == {"data": {"password": "***"}}


# An escape or an exponent may count for one character more where a row is measured by its JSON.
plain_leaves = leaves.filter(lambda leaf: leaf not in ("x\ny", 1.5e300)) | st.just(0.25)


@given(st.lists(st.dictionaries(st.text("ab", max_size=9), plain_leaves, max_size=4), max_size=3), st.integers(1, 30))
def test_data_with_no_secret_is_cut_alike_with_and_without_a_search(rows, count):
    data = {"rows": rows * count, "more": rows * count}
    if not Secrets(data).found:
        assert cut_down(data) == Secrets().masked(data)
