"""What an expression reads, found in its syntax tree."""

from typing import Any, Final

from toolhost_policy.expressions.syntax import Node, children, constant_of, is_filter

_ORDERS, _EQUALITIES, _ARITHMETIC = ("_<_", "_<=_", "_>_", "_>=_"), ("_==_", "_!=_"), ("_+_", "_-_", "_*_", "_/_", "-_")
_TRIALS = {"matches": "''.matches(source)", "duration": "duration(source)", "timestamp": "timestamp(source)"}


EACH: Final = None
"""The step that leads to any item of a list."""
Path = tuple[str | None, ...]
"""A variable's name, and the keys that lead from it to a value."""
_OBJECTS = [("arguments",), ("attributes",), ("lookups",), ("history", EACH, "arguments")]
_Scope = dict[str, Path | None]


class References:
    """What one expression does with its variables.

    Attributes:
        reads: The values that it reads whole.
        walks: The items that it counts or goes through, whatever it reads of them.
        numeric: The values with which it calculates, or which it orders.
        equated: The values that it tests for equality with another that is no literal.
        compared: Each value that is tested for equality with a literal, and that literal.
        texts: Its literal texts.
        trials: Calls that fail for a wrong literal, each as an expression of `source`, and that text.
        times: The nodes that read the `time` of a call in `history`, by their ids.
        only: The one value that the expression is, if it does nothing more.
    """

    def __init__(self, root: Node, *, is_number: bool = False) -> None:
        self.reads: set[Path] = set()
        self.walks: set[Path] = set()
        self.numeric: set[Path] = set()
        self.equated: set[Path] = set()
        self.compared: list[tuple[Path, Any]] = []
        self.texts: set[str] = set()
        self.trials: list[tuple[str, str]] = []
        self.times: dict[int, Node] = {}
        self._visit(root, {}, is_number)
        self.only = self._path(root, {}) if _is_plain(root) else None

    def keys_in(self, *path: str | None) -> list[str]:
        """Name the keys that it reads in a value."""
        below = [read[len(path) :] for read in self.reads | self.walks if read[: len(path)] == path]
        return sorted({rest[0] for rest in below if rest and isinstance(rest[0], str)})

    def takes_all_of(self, variable: str) -> bool:
        """Say whether it reads a variable otherwise than by the names of its keys."""
        return (variable,) in self.reads or (variable, EACH) in self.walks

    def touches(self, *path: str | None) -> bool:
        """Say whether it reads a value, a part of it, or something that holds it."""
        is_walked = any(walk[: len(path)] == path or walk == (*path[:-1], EACH) for walk in self.walks)
        return is_walked or any(read[: len(path)] == path[: len(read)] for read in self.reads)

    def _visit(self, node: Node, scope: _Scope, is_number: bool = False) -> None:
        if path := self._path(node, scope):
            self.reads.add(path)
            if is_number:
                self.numeric.add(path)
            if path == ("history", EACH, "time") and not node.select.test_only:
                self.times[id(node)] = node
        elif node.constant.HasField("string"):
            self.texts.add(node.constant.string)
        elif node.HasField("loop"):
            self._visit_loop(node.loop, scope)
        elif node.HasField("call"):
            self._visit_call(node.call, scope, is_number)
        else:
            for child in children(node):
                self._visit(child, scope)

    def _visit_call(self, call: Node, scope: _Scope, is_number: bool) -> None:
        function, operands = call.function, children(call)
        if function == "size":
            self._walk(operands[0], scope)
            return
        key = constant_of(operands[0]) if function == "@in" else None
        if isinstance(key, str) and (container := self._path(operands[1], scope) or ()) in _OBJECTS:
            self.reads.add((*container, key))
            return
        if function in _TRIALS and isinstance(text := constant_of(operands[-1]), str):
            self.trials.append((_TRIALS[function], text))
        if function in (*_EQUALITIES, "@in"):
            self._note_comparison(function, operands, scope)
        calculates = function in (*_ORDERS, *_ARITHMETIC) or (function == "_?_:_" and is_number)
        for operand in operands:
            self._visit(operand, scope, calculates and not any(map(_is_text, operands)))

    def _visit_loop(self, loop: Node, scope: _Scope) -> None:
        item = self._walk(loop.range, scope)
        inner = {**scope, loop.variable: item, loop.accumulator: None}
        for part in (loop.start, loop.condition, loop.step, loop.result):
            self._visit(part, inner)

    def _walk(self, node: Node, scope: _Scope) -> Path | None:
        """Note that a value's items are gone through, and give their path."""
        if path := self._path(node, scope):
            self.walks.add((*path, EACH))
            return (*path, EACH)
        self._visit(node, scope)
        return None

    def _note_comparison(self, function: str, operands: list[Node], scope: _Scope) -> None:
        left, right = operands
        pairs = [(left, item) for item in right.list.items] if function == "@in" else [(left, right), (right, left)]
        if function == "@in" and (item := constant_of(left)) is not None and (items := self._path(right, scope)):
            self.compared.append(((*items, EACH), item))
        for subject, other in pairs:
            if not subject.select.test_only and (path := self._path(subject, scope)):
                if (literal := constant_of(other)) is not None:
                    self.compared.append((path, literal))
                elif not _is_text(other):
                    self.equated.add(path)

    def _path(self, node: Node, scope: _Scope) -> Path | None:
        """Give the place of a node's value in the variables, if it has one."""
        if node.HasField("name"):
            return scope.get(node.name.text, (node.name.text.removeprefix("."),))  # CEL takes `.history` too.
        if node.HasField("select"):
            base = self._path(node.select.operand, scope)
            return base and (*base, node.select.field)
        if node.call.function == "_[_]" and (key := constant_of(node.call.operands[1])) is not None:
            base = self._path(node.call.operands[0], scope)
            return base and (*base, key if isinstance(key, str) else EACH)
        if node.call.function == "_[_]" and self._path(node.call.operands[0], scope) == ("history",):
            self._visit(node.call.operands[1], scope)  # It is a list, so any index gives one of its items.
            return ("history", EACH)
        if is_filter(node.loop) and (base := self._path(node.loop.range, scope)):
            self.walks.add((*base, EACH))
            self._visit(node.loop.step.call.operands[0], {**scope, node.loop.variable: (*base, EACH)})
            return base
        return None


def spelt(path: Path) -> str:
    """Write a path for a message."""
    return "".join("[]" if step is EACH else f".{step}" for step in path)[1:]


def _is_text(node: Node) -> bool:
    """Say whether a node is a literal text, or joins one to something."""
    is_joined = node.call.function == "_+_" and any(map(_is_text, node.call.operands))
    return is_joined or bool(node.constant.HasField("string"))


def _is_plain(node: Node) -> bool:
    """Say whether a node is a name with nothing but keys after it."""
    if node.HasField("select"):
        return not node.select.test_only and _is_plain(node.select.operand)
    if node.call.function == "_[_]":
        return isinstance(constant_of(node.call.operands[1]), str) and _is_plain(node.call.operands[0])
    return bool(node.HasField("name"))
