"""An email tool that sends nothing. It is here to show approval."""

from typing import Any

from toolhost import tool

_SCHEMA = {
    "type": "object",
    "properties": {
        "to": {"type": "string", "format": "email", "description": "The recipient's address."},
        "subject": {"type": "string", "description": "The subject line.", "pattern": r"\S"},
        "body": {"type": "string", "description": "The message, as plain text."},
        "priority": {
            "type": "integer",
            "description": "How urgent it is; higher is more urgent.",
            "minimum": 1,
            "maximum": 5,
            "default": 1,
        },
    },
    "required": ["to", "subject", "body"],
    "additionalProperties": False,
}


@tool(schema=_SCHEMA)
def send_email(to: str, subject: str, body: str, priority: int = 1) -> dict[str, Any]:
    """Send an email to one recipient. Sending is simulated: no message leaves this machine."""
    return {
        "status": "simulated",
        "to": to,
        "subject": subject,
        "body_characters": len(body),
        "priority": priority,
        "note": "No email was really sent.",
    }
