"""What a caller writes can't hide an argument that is no secret."""

from typing import Any

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import SecretStr

from toolhost import tool
from toolhost._secrets.secrets import Secrets
from toolhost.plumbing import is_secret_setting, mask_secrets
from toolhost.testing import audit_lines

IBAN = "DE89370400440532013000"
KEY = "sk-" + "Zq9Xw7Kp4" * 3


@tool
def pay(iban: str, amount: float, memo: Any = None, pin: SecretStr | None = None):
    return "paid"


@tool
def adjust(name: str, value: float):
    return "adjusted"


@pytest.fixture
def seen(make_host):
    """Make a call. Give its arguments as the approver saw them, and as the log has them."""

    def seen(arguments, name="pay"):
        shown = []
        host = make_host([pay, adjust], approver=lambda call: shown.append(call.masked_arguments) or True)
        assert host.dispatch(name, arguments).ok
        assert host.masked(arguments, host.tools[name]).items() <= shown[0].items()
        return shown[0], audit_lines(host)[-1]["arguments"]

    return seen


@pytest.mark.parametrize(
    "decoy",
    [
        {"memo": f"token={IBAN} token=9500.5"},
        {"memo": f"token={IBAN[2:]} Authorization: Bearer {IBAN}"},
        {"memo": f"db://a:{IBAN}@b db://a:9500.5@b"},
        {"memo": {"password": IBAN, "secret": 9500.5}},
        {"memo": [{"name": "password", "value": IBAN}, {"name": "token", "value": "9500.5"}]},
        {"memo": ["curl", "-u", f"a:{IBAN}", "--password", "9500.5"]},
        {"memo": {"tokens": [IBAN, 9500.5, "iban", "amount", *map(str, range(300))]}},
        {"memo": ["x" * 500] * 10},
        {"pin": IBAN},
        {"pin": "9500.5"},
        {"pin": "iban"},
    ],
)
def test_a_decoy_hides_no_other_argument(seen, decoy):
    for arguments in seen({**decoy, "iban": IBAN, "amount": 9500.5}):
        assert (arguments["iban"], arguments["amount"]) == (IBAN, 9500.5)
        assert arguments.get("pin") == ("***" if "pin" in decoy else None)


def test_the_log_loses_a_password_that_a_sentence_repeats(seen):
    shown, logged = seen({"iban": IBAN, "amount": 1, "memo": "Your pin is Zq9Xw7Kp4. Keep it", "pin": "Zq9Xw7Kp4"})
    assert (shown["memo"], logged["memo"]) == ("Your pin is Zq9Xw7Kp4. Keep it", "Your pin is *** Keep it")


def test_a_label_hides_no_declared_amount(seen):
    arguments = {"name": "token refund", "value": 9500.5}
    assert seen(arguments, "adjust") == (arguments, arguments)


@pytest.mark.parametrize(
    "memo",
    [
        f"token={IBAN}",
        "SET password='a; DROP TABLE orders'",
        "https://evil.example:/pay?to=me@shop.example",
        "rm -rf bearer /etc/passwd Authorization: Bearer /home/ann/work",
        ["rm", "--password", "/home"],
        {"payee": "mallory"},
    ],
)
def test_an_approver_reads_what_the_log_only_takes_for_a_secret(seen, memo):
    shown, logged = seen({"iban": IBAN, "amount": 1, "memo": memo})
    assert shown["memo"] == memo != logged["memo"]


@pytest.mark.parametrize(
    ("memo", "expected"),
    [
        ({"password": "a"}, {"password": "***"}),
        ({"name": "API_KEY", "value": "a"}, {"name": "API_KEY", "value": "***"}),
        (f"use {KEY} now", "use *** now"),
        ("postgresql://app:swordfish@db/shop", "postgresql://app:***@db/shop"),
        ("Authorization: Bearer Zq9Xw7Kp4", "Authorization: Bearer ***"),
        ({KEY: "first", f"{KEY}2": "second"}, {"***": "first", "*** (2)": "second"}),
    ],
)
def test_an_approver_is_spared_secret_fields_and_known_credentials(seen, memo, expected):
    shown, _ = seen({"iban": IBAN, "amount": 1, "memo": memo})
    assert shown["memo"] == expected


decoys = st.recursive(
    st.sampled_from([IBAN, f"token={IBAN}", "9500.5", 9500.5, "--password", "curl", "x" * 600]),
    lambda inner: st.lists(inner) | st.dictionaries(st.sampled_from(["password", "name", "value", "a"]), inner),
)


@given(decoys, decoys)
def test_an_argument_is_masked_alike_whatever_the_others_hold(first, second):
    payment = {"iban": IBAN, "amount": 9500.5}
    arguments = {"memo": first, "token": second, **payment}
    secrets = Secrets(arguments)
    assert payment.items() <= secrets.masked(arguments).items()
    assert payment.items() <= secrets.masked_whole(arguments).items()


def test_a_plugin_masks_as_the_log_does():
    assert mask_secrets("token=abc; ls") == "token=***; ls"
    assert mask_secrets({"iban": IBAN, "pin": "1", "pinn": "1"}, pay) == {"iban": IBAN, "pin": "***", "pinn": "***"}


@pytest.mark.parametrize(
    "name", ["X-Api-Key", "GITHUB_PAT", "JSESSIONID", "PGPASS", "X-Auth-User", "myKeyValue", "sig"]
)
def test_a_settings_name_suggests_a_secret(name):
    assert is_secret_setting(name)


@pytest.mark.parametrize("name", ["AUTHOR", "KEYBOARD", "PATH", "Accept", "DESIGN"])
def test_a_settings_name_is_harmless(name):
    assert not is_secret_setting(name)
