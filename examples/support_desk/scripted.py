"""A stand-in for a model, so that the desk starts with none."""

import re
from typing import Any

from toolhost_agent import Model

Json = dict[str, Any]


def call_for(question: str) -> tuple[str, Json]:
    """Refund at "Refund 150 on order 2", and otherwise list the orders."""
    if asked := re.search(r"refund (\d+) on order (\d+)", question, re.IGNORECASE):
        return "refund", {"amount": asked[1], "order_id": asked[2]}
    return "my_orders", {}


class Scripted(Model):
    """Makes the call that the question asks for. Its answer is the result as it is."""

    format, label = "openai", "scripted"

    def is_local(self) -> bool:
        """Nothing leaves the process."""
        return True

    def complete(self, system: str, messages: list[Json], tools: list[Json]) -> Json:
        """Reply to the last message."""
        last = messages[-1]
        if last["role"] == "tool":
            return {"role": "assistant", "content": last["content"]}
        name, arguments = call_for(last["content"])
        return {"role": "assistant", "tool_calls": [{"function": {"name": name, "arguments": arguments}}]}
