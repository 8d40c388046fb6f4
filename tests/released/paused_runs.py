"""One agent for each framework, with the fake model that it had when its run paused, or has now that it resumes."""


def pydantic_ai_agent(host):
    from pydantic_ai import Agent, DeferredToolRequests
    from pydantic_ai.messages import ModelResponse, TextPart, ToolCallPart
    from pydantic_ai.models.function import FunctionModel

    from toolhost_frameworks.pydantic_ai import toolset

    def model(messages, info):
        return ModelResponse([ToolCallPart("refund", {"amount": "5"}, "1") if len(messages) == 1 else TextPart("Done")])

    tools = toolset(lambda ctx: host.scoped(caller=ctx.deps))
    return Agent(FunctionModel(model), toolsets=[tools], output_type=[str, DeferredToolRequests])


def langgraph_agent(host, connection, replies):
    from langchain.agents import create_agent
    from langchain_core.language_models import GenericFakeChatModel
    from langgraph.checkpoint.sqlite import SqliteSaver

    from toolhost_frameworks.langchain import tools

    class Model(GenericFakeChatModel):
        def bind_tools(self, tools, **options):
            return self

    ours = tools(lambda runtime: host.scoped(caller=runtime.context["user"]), host=host)
    return create_agent(Model(messages=iter(replies)), ours, checkpointer=SqliteSaver(connection))


def openai_agent(host, replies):
    from agents import Agent, set_tracing_disabled
    from agents.testing import ScriptedModel

    from toolhost_frameworks.openai_agents import tools

    set_tracing_disabled(True)
    ours = tools(lambda run: host.scoped(caller=run.context["user"]), host=host)
    return Agent("shop", model=ScriptedModel(replies), tools=ours)
