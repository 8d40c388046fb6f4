"""The stand-in for a model, as LangChain wants one."""

from typing import Any, Self

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, BaseMessage
from langchain_core.outputs import ChatGeneration, ChatResult

from scripted import call_for


class ScriptedChat(BaseChatModel):
    """Makes the call that the question asks for. Its answer is the result as it is."""

    def bind_tools(self, tools: object, **options: Any) -> Self:
        """It knows the tools already."""
        return self

    @property
    def _llm_type(self) -> str:
        return "scripted"

    def _generate(self, messages: list[BaseMessage], *unused: Any, **options: Any) -> ChatResult:
        last = messages[-1]
        if last.type == "tool":
            reply = AIMessage(last.text)
        else:
            name, arguments = call_for(last.text)
            reply = AIMessage("", tool_calls=[{"name": name, "args": arguments, "id": "1"}])
        return ChatResult(generations=[ChatGeneration(message=reply)])
