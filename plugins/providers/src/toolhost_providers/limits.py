"""Where a tool meets the providers' limits. Lint reports these."""

from toolhost import Parameters, ToolDefinitionError
from toolhost.plumbing import compact_json
from toolhost_providers.anthropic import Anthropic
from toolhost_providers.chat import DeepSeek, Ollama, OpenAI
from toolhost_providers.gemini import Gemini
from toolhost_providers.provider import AnyTool
from toolhost_providers.responses import Responses
from toolhost_providers.schemas.translate import Translation

_OPENAI = OpenAI("openai")
# MCP is not among them, since it gets the whole schema.
_PROVIDERS = [
    _OPENAI,
    Responses("openai-responses"),
    DeepSeek("deepseek"),
    Anthropic("anthropic"),
    Ollama("ollama"),
    Gemini("gemini"),
]
MAX_TOOLS = {provider.name: provider.max_tools for provider in _PROVIDERS if provider.max_tools}


def definition_size(tool: AnyTool) -> int:
    """Count the characters that a tool adds to a request. Raises `ToolDefinitionError` if it can't be written."""
    return len(compact_json(_OPENAI.define(tool, False)))


def quoted_keywords(tool: AnyTool) -> dict[str, list[str]]:
    """Find the keywords that a model gets only as quoted JSON, each with the providers that would drop it."""
    quoted: dict[str, list[str]] = {}
    for provider in _PROVIDERS:
        for keyword in Translation(tool.description, Parameters(tool), provider.dialect).quoted:
            quoted.setdefault(keyword, []).append(provider.name)
    return quoted


def strict_refusal(tool: AnyTool) -> tuple[str, str] | None:
    """Name the first provider whose strict mode can't express the tool, with the cause."""
    for provider in _PROVIDERS:
        try:
            if provider.strict_dialect:
                Translation(tool.description, Parameters(tool), provider.strict_dialect)
        except ToolDefinitionError as cause:
            return provider.name, str(cause)
    return None
