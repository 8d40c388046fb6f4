"""Telling an answer from a reply that only looks like one."""

import textwrap

from toolhost.formats import Reply
from toolhost_agent.errors import AgentError
from toolhost_agent.written_calls import has_a_call, is_calls

_NEVER_RUN = "the model wrote a tool call as text, and text is never run"


def not_an_answer(reply: Reply) -> AgentError | None:
    """Say why the last reply of a run does not answer the user, if it doesn't."""
    if reply.cut_off:
        return _bad_ending(reply)
    text = reply.text.strip()
    if not text:
        return AgentError("the model's reply was empty; ask again, or choose another model", "empty_reply")
    if is_calls(text):
        return AgentError(f"{_NEVER_RUN}; choose a model with better tool support", "call_as_text")
    return None


def call_as_text_warning(reply: Reply) -> str | None:
    """Warn of an answer that has a tool call written somewhere in its text."""
    return _NEVER_RUN if has_a_call(reply.text) else None


def _bad_ending(reply: Reply) -> AgentError:
    said = textwrap.shorten(": ".join(filter(None, [reply.stop_reason, reply.stop_detail])), 300)
    if reply.ending == "refused":
        return AgentError(f"the model or its provider refused to reply ({said}); reword the question", "refused")
    if reply.ending == "unfinished":
        return AgentError(f"the model's reply did not finish ({said}); ask again", "unfinished")
    return AgentError(
        f"the model's reply was cut off ({said}); raise max_tokens or context_size under [plugins.agent]", "cut_off"
    )
