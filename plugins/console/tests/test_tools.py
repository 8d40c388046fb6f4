import json
import runpy
from html import unescape
from pathlib import Path

from toolhost.formats import FORMATS
from toolhost.testing import audit_lines
from toolhost_console.forms.schema import read_arguments, schema_fields

MARKUP = runpy.run_path(str(Path(__file__).with_name("desk.py")))["MARKUP"]
MANY = """
from toolhost import Tool

for number in range(120):
    globals()[f"t{number}"] = Tool(f"get_{number:03}", f"Give the stock of shelf {number}.", lambda: 1)
"""


def listed(page):
    return [url.removeprefix("/tools/") for url in page.all("a", "href") if url.startswith("/tools/")]


def beside(page, name):
    return unescape(page.html.partition(f'id="arg.{name}:about"')[2].partition("</div>")[0])


def test_only_allowed_tools_are_listed_with_their_plugin_approval_and_lint(make_site):
    browser = make_site('allow = ["refund", "report"]').browser()
    page = browser.get("/tools")
    assert listed(page) == ["refund", "report"]
    assert "lint findings needs approval desk" in page.text
    assert "undescribed" in browser.get("/tools/refund").text
    assert browser.get("/tools/ship").status == 404
    assert browser.post("/tools/ship", page.forms["/sign-out"]).status == 404


def test_many_tools_are_paged_and_searched(make_site, write):
    browser = make_site('allow = ["many:*"]', load=[write("many.py", MANY)]).browser()
    assert listed(browser.get("/tools?page=99")) == [f"get_{number}" for number in range(100, 120)]
    assert listed(browser.get("/tools?q=SHELF+117")) == ["get_117"]
    assert "Try fewer words" in browser.get("/tools?q=nothing").text


def test_a_wrong_lint_setting_is_shown(make_site):
    assert "is not a lint rule" in make_site('[lint.ignore]\nship = ["nope"]').browser().get("/tools").text


def test_what_a_model_sees_is_what_the_host_exports(site, bob):
    for format in FORMATS:
        shown = bob.get(f"/tools/ship?format={format}&strict=on").html.partition("<pre>")[2].partition("</pre>")[0]
        assert [json.loads(unescape(shown))] == site.host.scoped(allow=["ship"]).tool_definitions(format, strict=True)


def test_the_form_sends_typed_values_through_the_gate_as_the_person(site, bob):
    typed = {"count": "3", "speed": '"fast"', "wrapped": "true", "tags": "a\r\nb\r\n", "boxes": '[{"kg": 1.5}]'}
    done = bob.submit(bob.get("/tools/ship"), "/ship", {"arg.address.city": "007"}, **typed)
    bob.get(str(done.url))
    [line] = [line for line in audit_lines(site.host) if line["tool"] == "ship"]
    sent = {"count": 3, "speed": "fast", "wrapped": True, "tags": ["a", "b"], "boxes": [{"kg": 1.5}]}
    assert line["arguments"] == {"address": {"city": "007"}, **sent}
    assert line["caller"] == "bob"
    assert line["source"] == "console"


def test_errors_stand_beside_their_fields(bob):
    form = bob.get("/tools/ship")
    page = bob.submit(form, "/ship", count="a. address.city is", boxes='[{"kg": "x"}]')
    assert "address.city is required" in beside(page, "address.city")
    assert "count must be an integer" in beside(page, "count")
    assert "boxes[0].kg must be" in beside(page, "boxes")
    assert page.forms["/tools/ship"]["arg.count"] == "a. address.city is"
    assert "not valid JSON" in beside(bob.submit(form, "/ship", boxes="["), "boxes")
    page = bob.submit(form, "/ship", {"arg.address.city": "Atlantis"}, count="1")
    assert "nothing is shipped there" in beside(page, "address.city")


def test_a_secret_is_not_sent_back_and_its_call_is_repeated_from_the_form(site, bob):
    form, typed = bob.get("/tools/refund"), {"order": "A1", "amount": "1.10", "api_key": "correct horse"}
    assert "correct horse" not in bob.submit(form, "/refund", **typed).html
    ticket = site.queue.approve(site.queue.list()[0].id, by="ann").id
    assert "Fill in the tool's form as before" in bob.submit(bob.get(f"/approvals/{ticket}"), "/run").text
    assert "amount 1.10" in bob.submit(form, "/refund", **typed).text


def test_records_are_a_table_images_are_shown_and_other_files_only_saved(bob):
    page = bob.submit(bob.get("/tools/report"), "/report", {"json": '{"rows": 501}'})
    assert "product sold tea 0 0 tea 1 1" in page.text
    assert "The first 500 of 501" in page.text
    assert page.all("img", "src")[-1].startswith("data:image/svg+xml;base64,")
    assert "data:application/octet-stream;base64,PHA+" in page.all("a", "href")


def test_a_huge_result_is_shown_as_a_model_gets_it(bob, monkeypatch):
    monkeypatch.setattr("toolhost_console.pages.tools._MAX_RESULT_CHARS", 10)
    assert "too big to lay out" in bob.submit(bob.get("/tools/report"), "/report").text


def test_a_result_is_only_for_whoever_ran_it(make_site):
    site = make_site(tokens=["ann", "bob"])
    ann = site.browser("ann")
    url = ann.submit(ann.get("/tools/report"), "/report").url
    assert "tea 0" not in site.browser("bob").get(str(url)).text


def test_odd_schemas_still_make_a_form():
    properties = {
        "self": {"$ref": "#"},
        "loop": {"$ref": "#/$defs/loop"},
        "any": True,
        "pin": {"type": "string", "writeOnly": True},
        "a.b": {"allOf": [{"type": ["integer", "null"]}]},
        "kinds": {"type": "array", "items": {"type": "string", "enum": ["x"]}},
    }
    loop = {"$dynamicAnchor": "loop", "anyOf": [{"$dynamicRef": "#loop"}, {"type": "null"}]}
    schema = {"properties": properties, "$defs": {"loop": loop}}
    kinds = {field.label: field.kind for field in schema_fields(schema) if len(field.path) == 1}
    assert kinds == {"loop": "json", "any": "json", "pin": "secret", "a.b": "number", "kinds": "lines"}
    assert read_arguments(schema, {"arg.a-2e-b": "1", "arg.self.any": "[]"}) == {"self": {"any": []}, "a.b": 1}


def test_a_fields_hint_and_default_say_what_to_type():
    card, bank = ({"type": "object", "properties": {"kind": {}, name: {}}} for name in ("last4", "iban"))
    properties = {
        "pay": {"oneOf": [card, bank]},
        "sizes": {"anyOf": [{"type": "array", "items": {"type": "number"}}, {"type": "null"}]},
        "mode": {"anyOf": [{"type": "boolean"}, {"const": "auto"}], "default": "auto"},
        "tags": {"type": "array", "items": {"type": "string"}, "default": ["a", "b"]},
        "message_id": {"type": "string"},
    }
    pay, sizes, mode, tags, message_id = schema_fields({"properties": properties})
    assert pay.hint == "As JSON: an object with kind, last4; or an object with kind, iban."
    assert sizes.hint == "As JSON: a list, each item a number."
    assert mode.hint == 'As JSON: true or false; or "auto".'
    assert mode.placeholder == 'Default: "auto"'
    assert tags.placeholder == "Default: a\nb"
    assert message_id.kind == "text"


def test_markup_and_hidden_characters_stay_text_on_every_page(site, bob):
    caller = site.host.scoped(caller=MARKUP, source=MARKUP, attributes={MARKUP: MARKUP}, log_fields={"run_id": MARKUP})
    asked = caller.dispatch("echo", {MARKUP: MARKUP, "pick": MARKUP})
    ticket = asked.meta["approval"]
    urls = ["/approvals", f"/approvals/{ticket}/edit", "/calls", "/tools", "/tools/echo", "/overview"]
    urls += [f"/calls/{caller.dispatch(MARKUP).call_id}"]
    pages = [bob.get(url) for url in urls]
    pages.append(bob.submit(pages[0], "/deny", {"reason": MARKUP}))
    pages += [bob.get("/approvals/history"), bob.get(f"/calls/{asked.call_id}")]
    for page in pages:
        assert '<img src=x onerror="window.obeyed=1"><b>{{7*7}}\\u202e\\u001b' in page.text, page.url
        assert not page.all("img", "onerror"), page.url
        assert not {"\u202e", "\x1b"} & set(page.html), page.url
