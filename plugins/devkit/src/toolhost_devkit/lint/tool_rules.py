"""Rules about one tool. Each yields a message and a fix."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

from toolhost import Parameters, Tool
from toolhost.plumbing import compact_json
from toolhost.schema import Schema, branches, choices
from toolhost_devkit.lint.language import stems, words
from toolhost_providers.limits import definition_size, quoted_keywords, strict_refusal

AnyTool = Tool[..., Any]
Faults = Iterator[tuple[str, str]]
_MAX_REQUIRED, _MAX_DEPTH, _MAX_CHARACTERS = 6, 2, 2500
_PLACEHOLDER = re.compile(r"(p|arg|args|param|params|parameter|var|val|tmp|temp_var|foo|bar|baz|kwargs|obj|thing)_?\d*")
_COUNT = re.compile(
    r"limit|(page|batch)_?size|per_?page|top_?[kn]|(max|num|number_of|n)_?(results|items|rows|records|hits)"
)


@dataclass(frozen=True)
class Field:
    """A parameter, or a field inside one. `depth` is 0 for a parameter."""

    path: str
    name: str
    node: Any
    merged: Schema
    depth: int


class Subject:
    """A tool, laid out for the rules."""

    def __init__(self, tool: AnyTool) -> None:
        self.tool = tool
        self.parameters = Parameters(tool)
        self.document = self.parameters.document
        self.fields = list(self._fields(self.parameters.properties, "", 0, set()))
        self.size = definition_size(tool)

    def shapes(self, node: Any) -> list[Schema]:
        """List the schemas that a field's value, or an item of it, may have."""
        shapes: list[Schema] = []
        pending = [node]
        while pending and len(shapes) < 50:
            merged = self.document.merged(pending.pop())
            shapes.append(merged)
            pending += branches(merged)
            if isinstance(merged.get("items"), dict):
                pending.append(merged["items"])
        return shapes

    def _fields(self, properties: Schema, prefix: str, depth: int, seen: set[int]) -> Iterator[Field]:
        for name, node in properties.items():
            if node is not False and id(node) not in seen:
                if isinstance(node, dict):
                    seen.add(id(node))
                yield Field(prefix + name, name, node, self.document.merged(node), depth)
                for shape in self.shapes(node):
                    yield from self._fields(shape.get("properties", {}), f"{prefix}{name}.", depth + 1, seen)


def _missing_description(subject: Subject) -> Faults:
    if not subject.tool.description.strip():
        yield "It has no description.", "Write a docstring: what it does, when to use it, and what it returns."


def _vague_description(subject: Subject) -> Faults:
    tool = subject.tool
    # The tool's name plays no part, since a description in another language could never repeat it.
    if tool.description.strip() and (len(stems(tool.description)) < 2 or len(words(tool.description)) < 3):
        yield f'"{tool.description}" says too little.', "Say what it does, when to use it, and what it returns."


def _undescribed_parameter(subject: Subject) -> Faults:
    for field in subject.fields:
        described = any(shape.get("description", "").strip() for shape in [field.merged, *subject.shapes(field.node)])
        if not described and "const" not in field.merged:
            yield f"{field.path} has no description.", "Describe it, under Args: in the docstring or in the schema."


def _meaningless_parameter(subject: Subject) -> Faults:
    for field in subject.fields:
        if _PLACEHOLDER.fullmatch(field.name.lower()) and (field.name != "p" or not field.merged.get("description")):
            yield f"The name {field.path} tells a model nothing.", "Name it for what it holds, such as order_id."


def _untyped_parameter(subject: Subject) -> Faults:
    for field in subject.fields:
        for shape in subject.shapes(field.node):
            if not (shape.get("type") or choices(shape) or branches(shape) or "properties" in shape):
                yield f"{field.path} takes a value of any type.", "Give it, and its items, a type."
                break
            if shape.get("type") == "array" and not shape.keys() & {"items", "prefixItems"}:
                yield f"{field.path} is a list of anything.", "Give its items a type, such as list[str]."
                break


def _open_ended_parameter(subject: Subject) -> Faults:
    if subject.tool.forwards:
        return  # The named tool's own schema judges its arguments.

    def takes_anything(shape: Schema) -> bool:
        named = shape.get("properties") or shape.get("patternProperties") or branches(shape)
        return shape.get("type") == "object" and not named and shape.get("additionalProperties", True) in (True, {})

    for field in subject.fields:
        if any(map(takes_anything, subject.shapes(field.node))):
            yield f"{field.path} is an object with any keys and values.", "Name its fields, with a pydantic model."
    if subject.document.root.get("additionalProperties") in (True, {}):
        yield "It takes any extra arguments.", "Name each argument, and drop additionalProperties."


def _unbounded_limit(subject: Subject) -> Faults:
    for field in subject.fields:
        numbers = [shape for shape in subject.shapes(field.node) if shape.get("type") in ("integer", "number")]
        unbounded = any(not shape.keys() & {"maximum", "exclusiveMaximum", "enum", "const"} for shape in numbers)
        if unbounded and _COUNT.fullmatch(field.name.lower()) and "maximum" not in field.merged:
            yield f"{field.path} has no maximum, so one call can flood the context.", "Bound it: Field(ge=1, le=20)."


def _deep_nesting(subject: Subject) -> Faults:
    if deep := [field for field in subject.fields if field.depth > _MAX_DEPTH]:
        yield f"{deep[0].path} is {deep[0].depth} objects deep.", "Flatten the arguments, or split the tool."


def _many_required(subject: Subject) -> Faults:
    count = len(subject.parameters.required)
    if count > _MAX_REQUIRED:
        yield f"It has {count} required parameters; a model invents what it lacks.", "Give defaults, or split the tool."


def _invalid_default(subject: Subject) -> Faults:
    for field in subject.fields:
        if "default" in field.merged and not subject.parameters.has_usable_default(field.node):
            message = f"The schema of {field.path} refuses its own default, {compact_json(field.merged['default'])}."
            yield message, "Change the default, or widen the type, as in str | None."


def _large_definition(subject: Subject) -> Faults:
    if subject.size > _MAX_CHARACTERS:
        message = f"Its definition is {subject.size} characters, over {_MAX_CHARACTERS}, and goes with every request."
        yield message, "Shorten the descriptions, or split the tool."


def _provider_limits(subject: Subject) -> Faults:
    quoted = quoted_keywords(subject.tool)
    for keyword, names in sorted(quoted.items()):
        message = f'{", ".join(names)} would drop "{keyword}", so the model gets it only as quoted JSON.'
        yield message, "Say the rule in the description and check it in the tool, or use plainer types."
    if root_union := subject.document.root.keys() & {"anyOf", "oneOf"} - quoted.keys():
        message = f'Providers refuse "{min(root_union)}" at the root, so the model gets it only in words.'
        yield message, "Make one tool for each alternative."
    if subject.tool.forwards:
        return  # Strict modes get its arguments as text.
    if any(_untyped_parameter(subject)) or any(_open_ended_parameter(subject)):
        return  # Those are reported already, and are the usual reason for what follows.
    if refusal := strict_refusal(subject.tool):
        provider, cause = refusal
        yield f"Strict mode of {provider} would refuse it: {cause}.", "Use named, typed fields without recursion."


TOOL_RULES: dict[str, Callable[[Subject], Faults]] = {
    "missing-description": _missing_description,
    "vague-description": _vague_description,
    "undescribed-parameter": _undescribed_parameter,
    "meaningless-parameter": _meaningless_parameter,
    "untyped-parameter": _untyped_parameter,
    "open-ended-parameter": _open_ended_parameter,
    "unbounded-limit": _unbounded_limit,
    "deep-nesting": _deep_nesting,
    "many-required": _many_required,
    "invalid-default": _invalid_default,
    "large-definition": _large_definition,
    "provider-limits": _provider_limits,
}
