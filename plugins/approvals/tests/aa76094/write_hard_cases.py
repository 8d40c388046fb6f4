"""Prints hard_cases.sql. Run it with release aa76094, in an empty folder."""

import json
import os
import sqlite3
from pathlib import Path

from pydantic import BaseModel, SecretStr

from toolhost import Host, ToolError, tool
from toolhost_approvals import Approvals


class Contact(BaseModel):
    name: str | None = None
    email: str | None = None


@tool
def pay(amount: int, pin: SecretStr | None = None):
    if amount == 4:
        raise ToolError("the bank hung up", outcome_unknown=True)
    return f"paid {amount}"


@tool
def update(contact: Contact): ...


def reply(arguments):
    call = {"id": "1", "type": "function", "function": {"name": "pay", "arguments": json.dumps(arguments)}}
    return {"role": "assistant", "tool_calls": [call]}


os.environ["TOOLHOST_APPROVAL_KEY"] = "a-key-for-the-released-sample-store-only"
Path("toolhost.toml").write_text("approver = 'approvals'\nauto_approve = ['pay']")
with Host.from_plugins(tools=[pay, update]) as host:
    alice = host.scoped(caller="alice")
    alice.respond(reply({"amount": 1}), "openai", idempotency_key="r1")
    alice.dispatch("pay", {"amount": 2, "pin": "s3cret-pin"}, idempotency_key="k2")
    alice.respond(reply({"amount": 3, "pin": "s3cret-pin"}), "openai", idempotency_key="r3")
    alice.dispatch("pay", {"amount": 4, "pin": "s3cret-pin"}, idempotency_key="k4")
    Approvals(host).approve(alice.dispatch("update", {"contact": {"name": "Ann"}}).meta["approval"], by="bob")
db = sqlite3.connect("approvals.db")
db.execute("""UPDATE toolhost_approvals SET record = json_replace(record, '$.machine', 'sample')""")
print(*db.iterdump(), sep="\n")
