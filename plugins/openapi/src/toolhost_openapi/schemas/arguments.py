"""An operation's parameters and body, laid out as one object of named arguments."""

import json
from collections.abc import Callable, Collection

from toolhost_openapi.reading.document import Document, Json
from toolhost_openapi.reading.media_types import is_binary_type, is_form_type, is_json_type, is_multipart_type
from toolhost_openapi.reading.operations import Body, Operation, Parameter
from toolhost_openapi.schemas.converter import Converter
from toolhost_openapi.schemas.inlining import cut_down, in_full
from toolhost_openapi.schemas.keywords import types_of, with_hint

_DATA_URL = "a URL such as data:image/png;name=a.png;base64,..."
_FILE_HINT = f"The file's content as text, or else {_DATA_URL}"
# These name the body's fields, so they hold beside the parameters too, unless a field had to be renamed.
_RULES_ON_FIELDS = ("anyOf", "oneOf", "not", "if", "then", "else", "dependentRequired", "dependentSchemas")


class Arguments:
    """Says where each argument goes, and makes their schema.

    `parameters` and the body's `fields` are by the argument's name. A body that is no object of known fields is the
    one argument `whole_body`. `files` names the fields of a form that are files, and `texts` those that never are.
    `part_types` has the media types that a field's part may have.
    """

    def __init__(self, operation: Operation, document: Document, is_offered: Callable[[Parameter], bool]) -> None:
        self.parameters: dict[str, Parameter] = {}
        self.fields: dict[str, str] = {}
        self.whole_body: str | None = None
        self.files: set[str] = set()
        self.texts: set[str] = set()
        self.part_types: dict[str, str] = dict(operation.body.part_types) if operation.body else {}
        self.is_binary = False
        self._converter = Converter(document)
        self._properties: Json = {}
        self._required: list[str] = []
        self._rules: Json = {"additionalProperties": False}
        self._unshown_rules: Json = {}
        offered = list(filter(is_offered, operation.parameters))
        for parameter in offered:
            schema = self._converter.parameter(parameter)
            name = self._add(parameter.name, parameter.place, schema, [each.name for each in offered])
            self.parameters[name] = parameter
            if parameter.required:
                self._required.append(name)
        if operation.body:
            self._add_body(operation.body)

    def schema(self) -> Json:
        """Make the schema that is enforced."""
        root = self._root() | self._unshown_rules
        return in_full(root, self._converter, for_model=False) or {**root, "$defs": self._converter.definitions()}

    def offered_schema(self) -> Json:
        """Make the schema that a model is shown."""
        return in_full(self._root(), self._converter, for_model=True) or cut_down(self._root(), self._converter)

    def _root(self) -> Json:
        required = {"required": self._required} if self._required else {}
        return {"type": "object", "properties": self._properties, **required, **self._rules}

    def _add(self, name: str, place: str, schema: Json, neighbours: Collection[str] = ()) -> str:
        """Add an argument. If its name is taken it is `PLACE_name`, which no other may need as its own."""
        if name in self._properties:
            name = f"{place}_{name}"
            while name in self._properties or name in neighbours:
                name += "_"
        self._properties[name] = schema
        return name

    def _add_body(self, body: Body) -> None:
        schema = self._converter.body(body)
        variants = [each for each in self._variants(schema) if each.get("type") != "null"]
        is_form = is_form_type(body.media_type)
        has_fields = all("properties" in each for each in variants) and any(each["properties"] for each in variants)
        if has_fields and (is_form or is_json_type(body.media_type)):
            self._add_fields(variants, body)
            return
        self.is_binary = not is_form and any(each.get("format") == "binary" for each in variants)
        if self.is_binary:
            schema = {"type": "string", "description": _FILE_HINT}
        elif is_form and not all("object" in types_of(each) for each in variants):
            schema = {"type": "object", "additionalProperties": True}
        elif not is_form and not is_json_type(body.media_type):
            self.is_binary = is_binary_type(body.media_type)
            hint = _FILE_HINT if self.is_binary else ""
            schema = with_hint({"type": "string", "description": f"The content, as {body.media_type}."}, hint)
        if is_multipart_type(body.media_type):
            schema = with_hint(schema, f"For a file, give {_DATA_URL}")
        description = " ".join(dict.fromkeys(filter(None, [body.description, schema.get("description")])))
        self.whole_body = self._add("body", "request", schema | ({"description": description} if description else {}))
        if body.required:
            self._required.append(self.whole_body)

    def _variants(self, schema: Json) -> list[Json]:
        variants, pending, followed = [], [schema], set()
        while pending:
            node = pending.pop()
            if "$ref" in node and node["$ref"] in followed:
                continue
            followed.add(node.get("$ref"))
            resolved = self._converter.resolved(node)
            if resolved.keys() & {"type", "properties"} or "anyOf" not in resolved:
                variants.append(resolved)
            else:
                pending += reversed(resolved["anyOf"])
        return variants

    def _add_fields(self, variants: list[Json], body: Body) -> None:
        """Offer the fields of all the body's variants side by side."""
        by_field: dict[str, list[Json]] = {}
        for variant in variants:
            for field, schema in variant["properties"].items():
                by_field.setdefault(field, []).append(schema)
        for field, schemas in by_field.items():
            schema = self._either(schemas)
            if is_multipart_type(body.media_type):
                schema = self._as_part(field, schema)
            self.fields[self._add(field, "body", schema, by_field)] = field
        names = {field: name for name, field in self.fields.items()}
        renamed = [_renamed(variant, names) for variant in variants]
        for variant in renamed:
            self._rules |= {
                key: variant[key] for key in ("additionalProperties", "patternProperties") if variant.get(key)
            }
        needed = [name for name in renamed[0]["required"] if all(name in each["required"] for each in renamed)]
        rules = {key: renamed[0][key] for key in _RULES_ON_FIELDS if key in renamed[0]}
        if body.required:
            self._required += needed
        else:
            for name in needed:
                self._properties[name] = with_hint(self._properties[name], "Required if any of the body is given.")
        if len(renamed) == 1 and body.required:
            self._rules |= rules
        elif len(renamed) == 1 and not rules:
            self._unshown_rules = {"dependentRequired": dict.fromkeys(self.fields, needed)} if needed else {}
        else:
            self._add_choice(renamed, body)

    def _add_choice(self, variants: list[Json], body: Body) -> None:
        """Make the arguments fit one variant. A model is told only what each requires, since it has the fields."""
        parameters: Json = {name: {} for name in self.parameters}
        choices = [variant | {"properties": parameters | variant["properties"]} for variant in variants]
        if not body.required:
            choices.append({"properties": parameters, "additionalProperties": False})
        self._unshown_rules = {"anyOf": choices}
        needs = {
            tuple(name for name in each.get("required", ()) if name not in self._required): None for each in choices
        }
        if all(needs):
            self._rules["anyOf"] = [{"required": list(names)} for names in needs]

    def _either(self, schemas: list[Json]) -> Json:
        if len(schemas) == 1:
            return schemas[0]
        distinct: dict[str, Json] = {}
        for schema in schemas:
            distinct.setdefault(
                json.dumps(self._converter.resolved(schema) | {"description": ""}, sort_keys=True), schema
            )
        return {"anyOf": list(distinct.values())} if len(distinct) > 1 else schemas[0]

    def _as_part(self, field: str, schema: Json) -> Json:
        """Note how a field of a multipart body is sent, and give the schema of its argument."""
        variants = [
            each
            for variant in self._variants(schema)
            for each in (self._variants(variant.get("items", {})) if "array" in types_of(variant) else [variant])
        ]
        formats = {each.get("format") for each in variants}
        stated = self.part_types.get(field) or ", ".join(filter(None, (v.get("contentMediaType") for v in variants)))
        self.part_types[field] = stated or ("application/octet-stream" if "byte" in formats else "")
        if "binary" in formats or (is_binary_type(stated) and "byte" not in formats):
            self.files.add(field)
            return with_hint(schema, _FILE_HINT)
        if "xml" in stated and "json" not in stated and any("object" in types_of(each) for each in variants):
            return {"type": "string", "description": f"The content, as {stated}."}
        if all(each.keys() & {"type", "enum"} for each in variants):
            self.texts.add(field)
        return schema


def _renamed(variant: Json, names: dict[str, str]) -> Json:
    """Restate a variant of the body in the arguments' names."""
    renamed: Json = {key: variant[key] for key in ("additionalProperties", "patternProperties") if key in variant}
    renamed["properties"] = {names[field]: schema for field, schema in variant["properties"].items()}
    renamed["required"] = [names[field] for field in variant.get("required", ())]
    if all(field == name for field, name in names.items()):
        return renamed | {key: variant[key] for key in _RULES_ON_FIELDS if key in variant}
    for key in ("anyOf", "oneOf"):
        if key in variant:
            renamed[key] = [{"required": [names[field] for field in each["required"]]} for each in variant[key]]
    return renamed
