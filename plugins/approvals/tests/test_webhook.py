"""The webhook, against a server on loopback."""

import base64
import gc
import hmac
import json
import threading
import time
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from toolhost import tool
from toolhost_approvals.announcing import sender

DAY = 24 * 3600
KEY = b"0123456789abcdef" * 2


@pytest.fixture(autouse=True)
def no_sender_outlives_its_test():
    yield
    gc.collect()


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setattr(sender, "_LOOK_EVERY_SECONDS", 0.02)

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body, status = self.rfile.read(int(self.headers["Content-Length"])), server.status
            server.posts.append(json.loads(body) | {"headers": self.headers, "body": body})
            if status:
                self.send_response(status)
                self.send_header("Location", "/elsewhere")
                self.end_headers()

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.posts, server.status, server.url = [], 204, f"http://127.0.0.1:{server.server_port}/s3cr3t"
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


def delivered():
    for thread in threading.enumerate():
        if thread.name == "toolhost-webhook":
            thread.join()


def posts(server, count):
    give_up = time.monotonic() + 30
    while len(server.posts) < count and time.monotonic() < give_up:
        time.sleep(0.01)
    return server.posts


def test_a_request_is_announced_once_and_masked(make_shop, server):
    @tool
    def sign_in(user: str, password: str): ...

    shop = make_shop(sign_in, settings={"webhook": server.url})
    [ticket] = {shop.ask({"user": "a", "password": "hunter2"}, "sign_in") for _ in range(2)}
    delivered()
    [post] = server.posts
    assert post["id"] == ticket
    assert post["arguments"] == {"user": "a", "password": "***"}


@pytest.mark.parametrize(("status", "cause"), [(500, "answered 500"), (302, "answered 302"), (None, "Disconnected")])
def test_its_failure_loses_nothing(make_shop, server, caplog, status, cause):
    server.status, shop = status, make_shop(settings={"webhook": server.url})
    ticket = shop.ask({"amount": 150})
    delivered()
    assert shop.queue.show(ticket).status == "pending"
    assert cause in caplog.text
    assert "s3cr3t" not in caplog.text


def test_each_change_of_status_is_announced(make_shop, store, server, clock):
    shop = make_shop(settings={"store": store, "webhook": server.url})
    shop.queue.run(shop.approved({"amount": 1}))
    shop.queue.deny(shop.ask({"amount": 2}), by="bob")
    shop.ask({"amount": 3})
    posts(server, 5)
    clock.ahead += DAY + 1
    events = [post["event"].removeprefix("approval_") for post in posts(server, 6)]
    assert events == ["requested", "granted", "requested", "denied", "requested", "expired"]


def test_a_post_is_signed_by_the_standard_scheme(make_shop, server):
    shop = make_shop(settings={"webhook": server.url, "webhook_secret": f"whsec_{base64.b64encode(KEY).decode()}"})
    shop.ask({"amount": 1, "order": "Заказ"})
    [post] = posts(server, 1)
    headers = post["headers"]
    signed = f"{headers['webhook-id']}.{headers['webhook-timestamp']}.".encode() + post["body"]
    assert headers["webhook-signature"] == f"v1,{base64.b64encode(hmac.digest(KEY, signed, 'sha256')).decode()}"


def test_another_process_retries_what_a_command_could_not_post(make_shop, store, server, write, cli):
    write("toolhost.toml", f"approver = 'approvals'\n[plugins.approvals]\nstore = '{store}'\nwebhook = '{server.url}'")
    server.status = 503
    done = cli(
        "--load", write("pay.py", "import toolhost\n@toolhost.tool\ndef pay(): ..."), "call", "pay", env={"A": "1"}
    )
    assert "will be tried again" in done.stderr
    server.status, tries = 204, len(server.posts)
    shop = make_shop(settings={"store": store, "webhook": server.url})
    shop.queue.list()
    assert len(posts(server, tries + 1)) == tries + 1
    assert len({post["headers"]["webhook-id"] for post in server.posts}) == 1


def test_a_post_is_given_up_after_three_days(make_shop, server, clock, caplog):
    server.status, shop = 500, make_shop(settings={"webhook": server.url, "expire_after": 9 * DAY})
    shop.ask({"amount": 1})
    delivered()
    clock.ahead += 4 * DAY
    shop.queue._backend.send_soon()
    delivered()
    assert "was never told" in caplog.text


def test_a_new_webhook_is_not_sent_the_past(make_shop, server):
    make_shop().approved({"amount": 1})
    ticket = make_shop(settings={"webhook": server.url}).ask({"amount": 2})
    delivered()
    assert [post["id"] for post in server.posts] == [ticket]


def test_a_callers_text_neither_pings_nor_links(make_shop, server):
    shop = make_shop(settings={"webhook": server.url, "console_url": "https://console.example/"})
    odd = "`\n<!channel> @here <https://evil.example|Open it> [Open](//evil.example) www.evil。example &lt; 1.5"
    ticket = shop.host.scoped(caller=odd).dispatch("refund", {"amount": 1, "order": odd * 9}).meta["approval"]
    shop.queue.deny(ticket, by=f"{odd}!", reason=odd)
    assert len(posts(server, 2)) == 2
    for post in server.posts:
        *lines, link = post["text"].splitlines()
        assert link == f"<https://console.example/approvals/{ticket}|Open it in the console>"
        for line in lines:
            assert "1.5" in line
            assert "evil" not in "".join(line.split("`")[::2])
            assert [sign for sign in ("<", ">", "@h", "://", "](", ".ex", "。ex") if sign in line] == []
