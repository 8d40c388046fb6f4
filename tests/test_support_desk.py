"""examples/support_desk, started as its README says, with its scripted model."""

import json
import re
import shutil
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import httpx2

from toolhost import read_log

EXAMPLE = Path(__file__).parent.parent / "examples/support_desk"


@contextmanager
def desk():
    """Run the service, and give a function that posts to it as a user."""
    command = [sys.executable, "-m", "uvicorn", "--app-dir", "desk", "app:app", "--port", "0", "--no-access-log"]
    with open("spans", "a") as spans, subprocess.Popen(command, stdout=spans, stderr=subprocess.PIPE, text=True) as app:
        try:
            url = next(filter(None, map(re.compile(r"http://\S+").search, app.stderr)))[0]
            with httpx2.Client(base_url=url, trust_env=False, timeout=60) as client:
                yield lambda user, path, **body: client.post(path, headers={"X-User": user}, json=body)
        finally:
            app.terminate()
            app.communicate()


def refunded(post, user):
    orders = json.loads(post(user, "/ask", question="My orders?").json()["answer"])
    return {order["id"]: order["refunded"] for order in orders}


def test_the_desk():
    shutil.copytree(EXAMPLE, "desk", ignore=shutil.ignore_patterns("*.db*", "*.log", ".toolhost"))
    with desk() as post:
        assert post("customer-1", "/ask", question="Refund 20 on order 1").status_code == 200
        assert "no order 1" in post("customer-2", "/ask", question="Refund 20 on order 1").json()["answer"]
        paused = post("customer-1", "/ask", question="Refund 150 on order 2")
        denied = post("customer-2", "/ask", question="Refund 150 on order 3").json()
        assert paused.status_code == 202
        assert refunded(post, "customer-1") == {1: 20, 2: 0}

    resume, ticket = f"/runs/{paused.json()['run']}/resume", f"/tickets/{paused.json()['tickets'][0]}"
    with desk() as post:
        assert post("customer-2", f"{ticket}/approve").status_code == 400
        assert post("customer-1", resume).status_code == 202
        assert post("manager", f"{ticket}/approve").json() == {"status": "approved"}
        assert post("customer-2", resume).status_code == 404
        done = post("customer-1", resume).json()
        assert post("customer-1", resume).json()["answer"] == done["answer"]
        assert refunded(post, "customer-1") == {1: 20, 2: 150}
        post("manager", f"/tickets/{denied['tickets'][0]}/deny")
        assert "manager denied it" in post("customer-2", f"/runs/{denied['run']}/resume").json()["answer"]
        assert refunded(post, "customer-2") == {3: 0}

    [line] = [line for line in read_log("desk/tool_calls.log") if line["trace_id"] == done["trace_id"]]
    assert line["approved_by"] == "manager"
    spans = map(json.loads, re.findall(r"^{$.*?^}$", Path("spans").read_text(), re.M | re.S))
    trace = {span["name"]: span for span in spans if span["context"]["trace_id"] == f"0x{done['trace_id']}"}
    assert trace["execute_tool refund"]["parent_id"] == trace["answer"]["context"]["span_id"]
