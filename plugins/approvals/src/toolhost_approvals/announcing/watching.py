"""The work of `toolhost approvals watch`."""

import json
from contextlib import closing
from typing import Any, TextIO

from toolhost import ConfigError, ToolhostError, safe_text
from toolhost_approvals.announcing.decisions import Consumer
from toolhost_approvals.deciding.approvals import Approvals
from toolhost_approvals.request import Request, as_json
from toolhost_store import StoreError, StoreUnavailable


def watch(queue: Approvals, consumer: Consumer, output: TextIO, *, runs: bool, in_json: bool) -> None:
    """Print a line for each decision. An approved call that could not start, as under a full limit, is tried again."""
    with closing(consumer):
        for request in consumer:
            run = _run(queue, request) if runs and request.status == "approved" else None
            print(_json_line(request, run) if in_json else _text_line(request, run), file=output, flush=True)
            if run and run["again"]:
                consumer.back_off()


def _run(queue: Approvals, request: Request) -> dict[str, Any]:
    try:
        if (status := queue.show(request.id).status) != "approved":
            return {"status": "skipped", "text": f"the request is {status} by now", "again": False}
        result = queue.run(request.id)
        after = queue.show(request.id)
    except StoreUnavailable as error:
        return {"status": "skipped", "text": str(error), "again": True}
    except (ConfigError, StoreError):
        raise
    except ToolhostError as error:  # It holds a secret, so only its caller can repeat it.
        return {"status": "skipped", "text": str(error), "again": False}
    status = result.error.code if result.error else "ok"
    return {"status": status, "text": result.text, "again": after.status == "approved"}


def _json_line(request: Request, run: dict[str, Any] | None) -> str:
    return safe_text(json.dumps(as_json(request) | ({"run": run} if run else {}), ensure_ascii=False), blanks=True)


def _text_line(request: Request, run: dict[str, Any] | None) -> str:
    cells = [request.id, request.status, request.caller or "-", request.tool, request.decided_by or "-"]
    if run:
        cells += [run["status"], run["text"]]
    return "\t".join(safe_text(cell, blanks=True) for cell in cells)
