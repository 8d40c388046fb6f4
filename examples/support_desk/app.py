"""The support desk on toolhost's own agent."""

import asyncio

from fastapi import FastAPI, HTTPException
from fastapi.responses import JSONResponse

from scripted import Scripted
from service import Question, User, following_decisions, host, routes, tell, tracer, view_for
from toolhost_agent import Agent, AgentError, ApprovalPending
from toolhost_approvals import Request

model = Agent(host).model if "model" in host.settings("agent") else Scripted()


async def go_on(request: Request) -> None:
    """Finish what waited for a manager, and tell the customer."""
    with tracer.start_as_current_span("go on"):
        for run in await Agent(view_for(request.caller), model).aresume_after(request):
            answer = run.answer or "A manager has decided on your refund. Please look at your orders."
            await asyncio.to_thread(tell, request.caller, run.id, answer)


app = FastAPI(title="Support desk", lifespan=lambda app: following_decisions(go_on))
app.include_router(routes)


@app.post("/ask")
async def ask(user: User, question: Question) -> JSONResponse:
    """Answer a customer. A 202 means that a manager must decide first, and that the answer will come as a message."""
    with tracer.start_as_current_span("answer"):
        try:
            run = await Agent(view_for(user), model).aask(question)
        except ApprovalPending as pending:
            return JSONResponse({"tickets": pending.run.tickets}, 202)
        except AgentError as error:
            raise HTTPException(502, str(error)) from None
    return JSONResponse({"answer": run.answer, "warnings": run.warnings})
