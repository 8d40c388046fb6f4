"""The support desk on LangGraph. It needs PostgreSQL at DATABASE_URL."""

import asyncio
import os
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from uuid import uuid4

from fastapi import FastAPI
from fastapi.responses import JSONResponse
from langchain.agents import create_agent
from langgraph.checkpoint.postgres.aio import AsyncPostgresSaver
from psycopg import AsyncConnection
from psycopg.rows import DictRow, dict_row
from psycopg_pool import AsyncConnectionPool

from scripted_chat import ScriptedChat
from service import Question, User, database, following_decisions, host, routes, tell, tracer, view_for
from toolhost_approvals import Request
from toolhost_frameworks.langchain import aresume_after, tools


@asynccontextmanager
async def lifespan(app: FastAPI) -> AsyncIterator[None]:
    """Build the graph, with its checkpoints in the same database as everything else."""
    pool: AsyncConnectionPool[AsyncConnection[DictRow]] = AsyncConnectionPool(
        os.environ["DATABASE_URL"], kwargs={"autocommit": True, "row_factory": dict_row}, open=False
    )
    async with pool:
        checkpointer = AsyncPostgresSaver(pool)
        while (lease := database.lease("checkpoint tables")) is None:  # Two replicas can't make them at once.
            await asyncio.sleep(0.1)
        await checkpointer.setup()
        lease.release()
        ours = tools(lambda runtime: view_for(runtime.context["user"]), host=host)
        app.state.graph = create_agent(ScriptedChat(), ours, checkpointer=checkpointer)
        async with following_decisions(go_on):
            yield


async def go_on(request: Request) -> None:
    """Finish what waited for a manager, and tell the customer."""
    with tracer.start_as_current_span("go on"):
        for state in await aresume_after(app.state.graph, request, host=host, context={"user": request.caller}):
            answer = state["messages"][-1]
            await asyncio.to_thread(tell, request.caller, answer.id, answer.text)


app = FastAPI(title="Support desk", lifespan=lifespan)
app.include_router(routes)


@app.post("/ask")
async def ask(user: User, question: Question) -> JSONResponse:
    """Answer a customer. A 202 means that a manager must decide first, and that the answer will come as a message."""
    thread = {"configurable": {"thread_id": uuid4().hex}}
    with tracer.start_as_current_span("answer"):
        state = await app.state.graph.ainvoke({"messages": [question]}, thread, context={"user": user})
    if pauses := state.get("__interrupt__"):
        return JSONResponse({"tickets": [pause.value["ticket"] for pause in pauses]}, 202)
    return JSONResponse({"answer": state["messages"][-1].text})
