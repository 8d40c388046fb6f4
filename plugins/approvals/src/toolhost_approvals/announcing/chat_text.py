"""An event in words, for Slack and for the chats that take its messages."""

import json
import re

from toolhost import safe_text
from toolhost_approvals.request import Request

_MAX_CHARS = 400
_DOT_IN_A_NAME = re.compile(r"[.\u3002\uff0e\uff61](?=[^\W\d])")


def chat_text(request: Request, link: str | None) -> str:
    """Say what happened. All that came from a caller, a model, a tool or an approver is quoted."""
    call = _quoted(request.tool) + (f" for {_quoted(request.caller)}" if request.caller else "")
    by = _quoted(request.decided_by or "")
    headlines = {
        "pending": f"{call} waits for approval",
        "approved": f"{by} approved {call}",
        "denied": f"{by} denied {call}",
        "expired": f"{call} expired, and did not run",
    }
    lines = [f"{headlines[request.status]} (ticket {request.id})."]
    facts = {"Why": request.reason, "Arguments": request.arguments, "Edits": request.edits, "Note": request.note}
    for label, fact in facts.items():
        if fact:
            lines.append(f"{label}: {_quoted(fact if isinstance(fact, str) else json.dumps(fact, ensure_ascii=False))}")
    if link:
        lines.append(f"<{link}|Open it in the console>")
    return "\n".join(lines)


def _quoted(text: str) -> str:
    """Make a span of code that the text can't leave.

    Some chats find mentions and addresses even in code, so those are broken: `ann[@]example[.]com`.
    """
    text = safe_text(text if len(text) <= _MAX_CHARS else f"{text[:_MAX_CHARS]}…", blanks=True)
    text = _DOT_IN_A_NAME.sub("[.]", text.replace("`", "'"))
    text = text.replace("@", "[@]").replace("://", "[:]//").replace("](", "] (")
    return "`" + text.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;") + "`"
