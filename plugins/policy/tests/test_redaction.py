import asyncio
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from toolhost import Attachment, Call, ConfigError, Inject, Result, Tool, ToolError, hookimpl, tool
from toolhost.testing import audit_lines

NAMED = ["email", "phone", "card", "iban"]
PRIVATE = [
    *("ann@example.com", "o'neil+shop@mail.example.co.uk", "анна@пример.рф", "ann%40example.com"),
    *("+44 20 7946 0958", "+14155550132", "+1 (415) 555-0132", "(415) 555-0132", "415.555.0132", "1-800-555-0132"),
    *("020 7946 0958", "06 39 98 12 34", "030/23125123", "8 (900) 555-01-32", "+49 (0)30 23125123"),
    *("4111111111111111", "4111 1111 1111 1111", "5555-5555-5555-4444", "3782 822463 10005"),
    "4111\u00a01111\u00a01111\u00a01111",
    *("DE89370400440532013000", "GB82 WEST 1234 5698 7654 32", "gb82west12345698765432", "NO93 8601 1117 947"),
]
HARMLESS = [
    *("2026-01-15", "2026-01-05 09:30:00+01:00", "01.02.2026 12:00", "01/02/2026 10:15", "1768478400000", "1 234 567"),
    *("192.168.100.200", "DEMO-1001", "4111111111111112", "DE00370400440532013000", "0.4111111111111111", "@ann"),
    *("+149.90", "02134-1234", "550e8400-e29b-41d4-a716-446655440000", "0.123456789012"),
]


@pytest.fixture
def masked(guarded):
    def masked(value, **redaction):
        host = guarded(redact=[{"tools": ["echo"], **redaction}], max_result_chars=10**6)
        result = host.dispatch("echo", {"value": value})
        assert json.loads(result.text) == result.value
        return result.value

    return masked


def test_the_named_patterns(masked):
    texts = [f"Use {text}, or ask." for text in [*PRIVATE, *HARMLESS]]
    assert masked(texts, patterns=NAMED) == ["Use ***, or ask."] * len(PRIVATE) + texts[len(PRIVATE) :]


def test_a_number_is_found_among_its_neighbours(masked):
    texts = ["4111 1111 1111 1111 12 28", "2026 4111 1111 1111 1111", "BE68 5390 0754 7034 BIC GKCC", "'a@b.co'."]
    assert masked(texts, patterns=NAMED) == ["*** 12 28", "2026 ***", "*** BIC GKCC", "'***'."]


def test_nothing_private_is_left_whatever_stands_around_it(guarded):
    host = guarded(redact=[{"tools": ["echo"], "patterns": NAMED}])

    @given(st.lists(st.sampled_from(PRIVATE + HARMLESS), max_size=5), st.sampled_from([" ", ", ", "\n", ";", " / "]))
    def check(parts, between):
        text = host.dispatch("echo", {"value": between.join(parts)}).value
        assert [part for part in parts if part in PRIVATE and part in text.replace("0.4111111111111111", "")] == []

    check()


def test_keys_are_masked_at_any_depth_however_they_are_spelt(masked):
    value = {"rows": [{"Card Number": 1, "cardNumber": [2], "card_number": None, "work_phone": "3", "card": "4"}]}
    assert masked(value, keys=["card_number", "*phone"]) == {
        "rows": [{"Card Number": "***", "cardNumber": "***", "card_number": None, "work_phone": "***", "card": "4"}]
    }


def test_patterns_reach_keys_and_integers(masked):
    value = {"a@example.com": 4111111111111111, "b@example.com": 7, "***": True}
    assert masked(value, patterns=NAMED) == {"*** 1": "***", "*** 2": 7, "***": True}


def test_json_in_a_string_is_masked_too(masked):
    texts = ['{"name": "Ann", "to": "a\\u0040b.co"}', '{"id":  1}', "[not JSON] a@b.co"]
    assert masked(texts, keys=["name"], patterns=["email"]) == [
        '{"name": "***", "to": "***"}',
        texts[1],
        "[not JSON] ***",
    ]


def test_a_regular_expression(masked):
    assert masked("счёт ACC-12 and ACC-3", patterns=[r"ACC-\d+", "z*"]) == "счёт *** and ***"


@pytest.mark.parametrize("unit", ["a", "a.", "a'", "a@", "%40", "a@a.", "+1", "0 "])
def test_no_pattern_stalls(masked, unit):
    """A pattern that stalled would run into `hook_timeout`, and the result would be withheld."""
    assert masked(unit * 100_000 + "! a@b.co", patterns=[*NAMED, "(a+)+$"]).endswith("! ***")


def test_an_errors_message_is_masked_for_the_model_and_in_the_log(guarded):
    host = guarded(redact=[{"tools": ["echo"], "patterns": ["email"]}])
    result = asyncio.run(host.adispatch("echo", {"value": "no user a@b.co", "fail": True}))
    assert result.text == '{"error":{"code":"tool_error","message":"no user ***"}}'
    assert audit_lines(host)[0]["error"] == "no user ***"
    assert audit_lines(host)[0]["redacted"] is True


def test_other_tools_are_left_alone(guarded):
    host = guarded(redact=[{"tools": ["refund"], "patterns": ["email"]}])
    assert host.dispatch("echo", {"value": "a@b.co"}).value == "a@b.co"


def test_an_attachment_stays_unless_its_summary_is_masked(guarded):
    files = Tool("files", "List.", lambda: [Attachment(b"1", "text/csv", name) for name in ("a.csv", "a@b.co.csv")])
    result = guarded(tools=[files], redact=[{"tools": ["*"], "patterns": ["email"]}]).dispatch("files")
    assert [attachment.name for attachment in result.attachments] == ["a.csv"]


def with_files(guarded, value, **options):
    redact = [{"tools": ["*"], "patterns": ["email"], "keys": ["pin"]}]
    return guarded(tools=[Tool("files", "List.", lambda: value)], redact=redact, **options).dispatch("files")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "utf-32-be", "cp1252"])
def test_a_text_attachment_is_masked(guarded, encoding):
    result = with_files(guarded, {"file": Attachment("To Zoë: zoe@example.com".encode(encoding), "text/csv")})
    [file] = result.attachments
    assert file.data.decode(encoding) == "To Zoë: ***"
    assert result.value == {"file": file.summary()}


def test_attachments_with_one_summary_are_each_masked(guarded):
    result = with_files(guarded, [Attachment(data, "text/plain") for data in (b"a@b.co  ", b"harmless", b"abc@d.co")])
    assert [file.data for file in result.attachments] == [b"***  ", b"harmless", b"***"]
    assert result.value == [file.summary() for file in result.attachments]


def test_a_binary_attachment_keeps_its_bytes(guarded):
    image = Attachment(b"\x89PNG\0 a@b.co ", "image/png")
    assert with_files(guarded, image).attachments == (image,)


def cache(name, stored, **rank):
    @hookimpl(**rank)
    async def toolhost_wrap_call(self, proceed):
        if not stored:
            stored.append(await proceed())
        return stored[0]

    return type(name, (), {"toolhost_wrap_call": toolhost_wrap_call})()


@pytest.mark.parametrize(("name", "rank"), [("a", {}), ("z", {}), ("a", {"tryfirst": True}), ("a", {"trylast": True})])
def test_a_wrapper_stores_a_result_as_masked(guarded, name, rank):
    stored = []
    host = guarded(redact=[{"tools": ["echo"], "patterns": ["email"]}], plugins=[cache(name, stored, **rank)])
    assert [host.dispatch("echo", {"value": "a@b.co"}).value for _ in range(2)] == ["***", "***"]
    assert stored[0].value == "***"


@pytest.mark.parametrize(("name", "rank"), [("a", {}), ("z", {}), ("z", {"tryfirst": True}), ("z", {"trylast": True})])
def test_a_result_that_was_stored_unmasked_is_masked_on_its_way_out(guarded, name, rank):
    wrapper = cache(name, [Result.success("a@b.co")], **rank)
    assert (
        guarded(redact=[{"tools": ["echo"], "patterns": ["email"]}], plugins=[wrapper]).dispatch("echo").value == "***"
    )


@pytest.mark.parametrize(
    ("patterns", "problem"),
    [
        ([], "masks nothing"),
        (["emails"], "did you mean email"),
        (["credit_card"], "did you mean card"),
        (["phnoe"], "did you mean phone"),
        (["(?<=a)b"], "no look-around"),
        (["("], "missing \\)"),
    ],
)
def test_a_wrong_pattern_is_an_error_at_start(guarded, patterns, problem):
    with pytest.raises(ConfigError, match=f"redaction 1.*{problem}"):
        guarded(redact=[{"tools": ["echo"], "patterns": patterns}])


PERSON = {"name": "Ann", "ssn": "078-05-1120", "kin": [{"SSN": {"old": ['219"}]', 99990]}, "age": 7}], "end": "seen"}


@pytest.mark.parametrize(
    "text",
    [
        f"HTTP 422: {json.dumps(PERSON)}",
        f"{json.dumps(PERSON)}\n{json.dumps(PERSON)}\n",
        f"data: {json.dumps(PERSON, indent=2)} and so on",
        f"It said {json.dumps({'body': json.dumps(PERSON, indent=1)})}",
        f"KeyError({PERSON!r})",
        '{"ssn": "078-05-1120", "ssn": null, "name": "Ann", "end": "seen"}',
    ],
)
def test_a_key_is_masked_in_any_text_that_holds_json(masked, text):
    shown = masked(text, keys=["ssn"])
    assert [word for word in ("078", "219", "99990", "Ann", "seen") if word in shown] == ["Ann", "seen"]


def test_a_key_is_masked_wherever_its_json_is_cut(masked):
    text = f"HTTP 422: {json.dumps(PERSON)}"
    shown = "".join(masked([text[:end] for end in range(len(text))], keys=["ssn"]))
    assert not any(part in shown for part in ("07", "21", "99"))


@pytest.mark.parametrize("error", [ToolError, ValueError])
def test_progress_and_errors_are_masked_for_the_caller_and_the_log(guarded, error):
    @tool(read_only=True)
    def fetch(call: Inject[Call]):
        call.progress(1, 2, f"Read {json.dumps(PERSON)} of ann@example.com")
        raise error(f"HTTP 500: {json.dumps(PERSON)}")

    reports = []
    host = guarded(tools=[fetch], redact=[{"tools": ["*"], "keys": ["ssn"], "patterns": ["email"]}])
    result = host.dispatch("fetch", on_progress=lambda *report: reports.append(report))
    assert "Ann" in str(reports)
    assert not any(word in f"{reports}{result.text}{host.log_path.read_text()}" for word in ("078-05", "ann@"))
