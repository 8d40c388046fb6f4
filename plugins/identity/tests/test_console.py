"""Signing in to the console at the stand-in provider, and connecting accounts there."""

import html
import re

import httpx2
import pytest
from starlette.responses import JSONResponse, Response
from starlette.testclient import TestClient

from toolhost import CommandContext, ConfigError, Host, ToolError, tool
from toolhost.testing import audit_lines
from toolhost_approvals import Approvals
from toolhost_console.app import build_app
from toolhost_console.state import Console
from toolhost_identity import oauth

GROUPS = 'look = ["support"]\napprove = ["finance", "managers"]\nrun = ["platform"]\n'
RULE = '[[plugins.policy.rules]]\ntools = ["send_email"]\nwhen = "true"\nthen = "ask"\napprovers = ["group:finance"]\n'
MAIL = {"to": "a@example.com", "subject": "Hello", "body": "Hello"}


class Browser(TestClient):
    def __init__(self, console, world):
        super().__init__(build_app(console), base_url="http://127.0.0.1:8770", follow_redirects=False)
        self.world = world

    def leave_for_provider(self, url):
        """Give the address that the provider sends the browser back to."""
        return httpx2.get(self.get(url).headers["location"], trust_env=False).headers["location"]

    def sign_in(self, who, *groups, next="", **claims):
        self.world.person = {"sub": who, "groups": list(groups), **claims}
        return self.read(self.leave_for_provider(f"/sign-in/start?next={next}"))

    def read(self, url):
        return self.shown(self.get(url, follow_redirects=True))

    def press(self, page, action, **more):
        fields = dict(re.findall(r'name="(csrf|version)" value="(\w+)"', self.get(page).text))
        return self.shown(self.post(action, data=fields | more, follow_redirects=True))

    def shown(self, response):
        return f"{response.status_code} {response.url.path} {html.unescape(response.text)}"


@pytest.fixture
def console(world, write):
    """Start one more replica of the console."""

    def start(more="", auth=GROUPS):
        client = f'issuer = "{world.url}"\nclient_id = "desk"\nclient_secret = "${{DESK_SECRET}}"\n'
        required = 'require = ["policy"]' * (more == RULE)
        write(
            "toolhost.toml",
            f'approver = "approvals"\n{required}\n[plugins.console.auth]\n{client}{auth}\n{more}',
        )
        return Console(CommandContext(), "127.0.0.1")

    return start


@pytest.mark.parametrize(
    ("groups", "statuses"),
    [(["support"], [200, 403, 403]), (["x", "finance"], [200, 404, 403]), (["support", "platform"], [200, 404, 404])],
)
def test_groups_decide_who_may_look_approve_and_run(console, world, groups, statuses):
    browser = Browser(console(), world)
    assert browser.sign_in("mia", *groups, next="/calls").startswith("200 /calls")
    pages = [
        browser.read("/calls"),
        browser.press("/calls", "/approvals/x/approve"),
        browser.press("/calls", "/tools/x"),
    ]
    assert [int(page[:3]) for page in pages] == statuses


def test_someone_in_no_group_gets_nothing(console, world):
    browser = Browser(console(world.table("login")), world)
    assert re.match("(?s)403 .*eve is in no group", browser.sign_in("eve", "guests", next="/connections"))
    assert not browser.cookies


def test_the_queues_own_groups_count_for_a_provider_that_has_none(console, world):
    browser = Browser(console('[plugins.approvals.groups]\nfinance = ["Mia"]'), world)
    assert "can approve" in browser.sign_in("mia")


def test_groups_reach_the_queue(console, world):
    site = console(RULE)
    ticket = site.host.scoped(caller="agent").dispatch("send_email", MAIL).meta["approval"]
    outsider, mia = Browser(site, world), Browser(site, world)
    assert "not among this request's approvers" in outsider.sign_in("max", "managers")
    assert "Approve" in mia.sign_in("mia", "finance")
    assert mia.press("/approvals", f"/approvals/{ticket}/approve").startswith("200")
    assert site.queue.run(ticket).ok
    assert audit_lines(site.host)[-1]["approved_by"] == "mia"


@pytest.mark.parametrize(
    "caller",
    [{"email": "mia@example.com"}, {"sub": "id-7"}, {"sub": "login", "uid": "id-7"}, {"sub": "pairwise", "oid": "o-7"}],
)
def test_nobody_approves_their_own_call_under_whatever_claim_it_was_made(console, world, caller):
    site = console(auth=GROUPS + 'caller_claim = "email"')
    view = site.host.scoped(caller=next(iter(caller.values())), attributes={"iss": world.url, **caller})
    ticket, mia = view.dispatch("send_email", MAIL).meta["approval"], Browser(site, world)
    mia.sign_in("id-7", "finance", email="mia@example.com", email_verified=True, oid="o-7")
    assert "made this call" in mia.press("/approvals", f"/approvals/{ticket}/approve")
    assert site.queue.show(ticket).status == "pending"


def test_nobody_lets_their_own_call_run_again_under_another_claim(console, world):
    @tool
    def pay() -> str:
        """Pay."""
        raise ToolError("the answer was lost", outcome_unknown=True)

    mia = Browser(console(auth=GROUPS + 'caller_claim = "email"'), world)
    mia.sign_in("id-7", "finance", email="mia@example.com", email_verified=True)
    with Host.from_plugins(tools=[pay]) as host:
        ticket = host.scoped(caller="id-7", attributes={"iss": world.url}).dispatch("pay").meta["approval"]
        queue = Approvals(host)
        queue.run(queue.approve(ticket, by="bob").id)
        assert "made this call" in mia.press(f"/approvals/{ticket}", f"/approvals/{ticket}/settle", ran="no")
        assert queue.show(ticket).status == "unknown"


def test_the_console_names_people_as_serve_does(console, world):
    served = f'[plugins.mcp_bridge.auth]\nissuer = "{world.url}"\naudience = "tools"\ncaller_claim = "email"'
    world.userinfo = {"email": "mia@example.com", "email_verified": "true"}
    assert "<span>mia@example.com" in Browser(console(served), world).sign_in("id-7", "finance")
    with pytest.raises(ConfigError, match="two names"):
        console(served, GROUPS + 'caller_claim = "sub"')


@pytest.mark.parametrize(
    ("claims", "userinfo", "problem"),
    [
        ({"email_verified": False}, {}, "not verified"),
        ({"groups": None}, {"email": "eve@example.com", "email_verified": True}, "not verified"),
        ({"groups": None}, {"sub": "another"}, "did not say more"),
        ({"nonce": "another"}, {}, "another sign-in"),
        ({"aud": ["desk", "other"], "azp": "other"}, {}, "another sign-in"),
        ({"aud": "other"}, {}, "another audience"),
        ({"iss": "http://127.0.0.1/other"}, {}, "another issuer"),
        ({"exp": 1}, {}, "has expired"),
    ],
)
def test_a_wrong_id_token_lets_nobody_in(console, world, claims, userinfo, problem):
    browser = Browser(console(auth=GROUPS + 'caller_claim = "email"'), world)
    world.person, world.userinfo = {"sub": "eve", "email": "mia@example.com", "groups": ["finance"], **claims}, userinfo
    assert problem in browser.read(browser.leave_for_provider("/sign-in/start"))
    assert not browser.cookies


def test_an_answer_counts_only_in_the_browser_that_asked(console, world):
    site = console()
    world.person = {"sub": "mia", "groups": ["finance"]}
    first, second, third = (Browser(site, world) for _ in range(3))
    answer = first.leave_for_provider("/sign-in/start")
    second.leave_for_provider("/sign-in/start")
    assert ["not begun in this browser" in browser.read(answer) for browser in (second, third)] == [True, True]
    assert first.read(answer).startswith("200 /approvals")


@pytest.mark.parametrize(
    ("fault", "status", "reason"),
    [
        (lambda form: Response(status_code=500), 503, "answered HTTP 500"),
        (lambda form: JSONResponse({"error": "invalid_client"}, 401), 401, "refused (invalid_client)"),
        (lambda form: JSONResponse({"access_token": "a"}), 503, "gave no ID token"),
        (None, 503, "did not answer within 0.5 s"),
    ],
)
def test_a_provider_that_fails_lets_nobody_in_and_says_why(console, world, monkeypatch, fault, status, reason):
    browser = Browser(console(), world)
    world.fault, world.delay = fault, 0 if fault else 0.6
    monkeypatch.setattr(oauth, "PROVIDER_SECONDS", 10 if fault else 0.5)
    page = browser.sign_in("mia", "finance")
    assert (int(page[:3]), reason in page, dict(browser.cookies)) == (status, True, {})


def test_a_provider_that_is_down_is_named_before_the_browser_leaves(console, world, closed_port, monkeypatch):
    monkeypatch.setattr(world, "url", closed_port)
    assert re.match("(?s)503 .*can't be reached", Browser(console(), world).read("/sign-in/start"))


def test_a_refusal_at_the_provider_is_shown(console, world):
    browser = Browser(console(), world)
    assert "refused (access_denied)" in browser.read(
        browser.leave_for_provider("/sign-in/start") + "&error=access_denied"
    )


@pytest.mark.parametrize(
    ("url", "problem"), [("http://id.example/a", "not https"), ("https://id.example/a", "--config")]
)
def test_a_found_files_provider_cannot_lead_beyond_loopback(console, world, url, problem):
    world.metadata = {"token_endpoint": url}
    assert problem in Browser(console(), world).read("/sign-in/start")


def test_a_session_serves_every_replica_until_it_is_ended_on_one(console, world, stored, store_table):
    first, second = Browser(console(store_table), world), Browser(console(store_table), world)
    first.sign_in("mia", "finance")
    second.cookies = cookies = dict(first.cookies)
    assert second.read("/calls").startswith("200 /calls")
    assert not [secret for secret in [*cookies.values(), *world.access, "eyJ"] if secret in stored()]
    second.press("/calls", "/sign-out")
    assert first.read("/calls").startswith("200 /sign-in")


def test_a_session_has_only_what_the_settings_now_allow(console, world):
    old = Browser(console(), world)
    old.sign_in("mia", "finance")
    for auth, expected in [('look = ["other"]', "403"), (GROUPS + 'groups_claim = "roles"', "200 /sign-in")]:
        new = Browser(console(auth=auth), world)
        new.cookies = dict(old.cookies)
        assert new.read("/calls").startswith(expected)


def test_a_person_cannot_have_a_tokens_name(console, world, monkeypatch):
    monkeypatch.setenv("TOOLHOST_CONSOLE_TOKEN_MIA", "m" * 16)
    assert "the name of a token" in Browser(console(), world).sign_in("Mia", "finance")


def test_auth_must_name_a_group(console):
    with pytest.raises(ConfigError, match="name the groups"):
        console(auth="")


@pytest.fixture
def linked(console, world):
    """A console, a way for ann to call, and the link that her call answers with."""
    site = console(world.table("login") + world.api_table())
    ann = site.host.scoped(caller="ann", attributes={"iss": world.url})
    return site, ann, re.search(r"/connections/\S+", ann.dispatch("api_me").error.message)[0]


def test_a_caller_in_no_group_sees_to_their_own_connections_and_nothing_else(linked, world):
    site, ann, link = linked
    browser = Browser(site, world)
    assert "A call of yours needs this account" in browser.sign_in("ann", next=link)
    assert "It is connected" in browser.read(browser.leave_for_provider("/connections/notes/connect"))
    assert ann.dispatch("api_me").value["who"] == "ann"
    browser = Browser(site, world)
    assert browser.sign_in("ann").startswith("200 /connections")
    assert {browser.read(page)[:3] for page in ("/approvals", "/calls", "/overview", "/tools")} == {"403"}
    assert "not connected" in browser.press("/connections", "/connections/notes/remove")
    assert link in ann.dispatch("api_me").error.message
    events = [line["event"] for line in audit_lines(site.host, None) if "credential" in line]
    assert events == ["connection_added", "connection_removed"]


def test_a_caller_with_no_issuer_connects_by_a_token_that_opens_nothing_else(console, world, monkeypatch):
    monkeypatch.setenv("TOOLHOST_CONSOLE_TOKEN_CI", "c" * 16)
    site = console('[plugins.console.tokens.ci]\ncan = "connect"\n' + world.table("login") + world.api_table())
    ci, browser = site.host.scoped(caller="ci"), Browser(site, world)
    link = re.search(r"/connections/\S+", ci.dispatch("api_me").error.message)[0]
    assert "ask for a token of this console" in Browser(site, world).sign_in("mia", "support", next=link)
    assert "A call of yours needs this account" in browser.press("/sign-in", "/sign-in", token="c" * 16, next=link)
    browser.read(browser.leave_for_provider("/connections/notes/connect"))
    assert ci.dispatch("api_me").ok
    assert browser.read("/approvals").startswith("403")


def test_a_link_works_for_nobody_else(linked, world):
    site, ann, link = linked
    assert "in no group" in Browser(site, world).sign_in("eve", next=link)
    mia = Browser(site, world)
    assert re.match("(?s)403 .*made for somebody else", mia.sign_in("mia", "platform", next=link))
    mia.read(mia.leave_for_provider("/connections/notes/connect"))
    assert link in ann.dispatch("api_me").error.message


def test_a_trip_that_somebody_else_began_connects_nothing(linked, world):
    site, ann, link = linked
    eve, victim = Browser(site, world), Browser(site, world)
    victim.sign_in("ann", next=link)
    eve.sign_in("eve", "support")
    answer = eve.leave_for_provider("/connections/notes/connect")
    victim.cookies.update({name: value for name, value in eve.cookies.items() if name.endswith("_trip")})
    assert "not begun in this browser" in victim.read(answer)
    assert not ann.dispatch("api_me").ok


def test_another_site_cannot_begin_a_connection(linked, world):
    site, _, link = linked
    browser = Browser(site, world)
    browser.sign_in("ann", next=link)
    assert browser.get("/connections/notes/connect", headers={"sec-fetch-site": "cross-site"}).status_code == 200
    assert browser.read("/connections/other/connect").startswith("404")


def test_a_tool_that_is_run_from_the_console_has_the_persons_connection(linked, world):
    browser = Browser(linked[0], world)
    browser.sign_in("ann", "platform")
    browser.read(browser.leave_for_provider("/connections/notes/connect"))
    browser.press("/tools/api_me", "/tools/api_me")
    assert world.seen == [("GET", "ann", None)]
