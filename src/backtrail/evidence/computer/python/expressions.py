"""Evaluating Python expressions as far as constants allow."""

import ast
from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence

from msgspec.structs import replace

from backtrail.evidence.computer import network, sifting
from backtrail.evidence.computer.encodings import decode
from backtrail.evidence.computer.knowledge import to_text
from backtrail.evidence.computer.machine import CHARACTERS_PER_UNIT, Machine
from backtrail.evidence.computer.python.library import (
    MODES,
    OBJECT,
    PATH,
    Process,
    join_paths,
    variable,
)
from backtrail.evidence.computer.values import (
    ANYTHING,
    EMPTY,
    UNKNOWN,
    TooTangledError,
    Value,
    blend,
    collection,
    join,
)
from backtrail.lazy import compiled
from backtrail.text.surrogates import mended

_PLACEHOLDER = compiled(r"%[sdr]")
_MAX_TYPE = 200
_FEW = 4
_MAX_CHARACTERS = 200


class Evaluator(ABC):
    def __init__(self, machine: Machine, code: Value) -> None:
        self.machine = machine
        self.code = code
        self.process = Process(machine)
        self.scope: dict[str, Value] = {}
        self.changed: set[str] = set()
        """The names whose objects have been changed in place."""

    @abstractmethod
    def call(self, node: ast.Call) -> Value: ...

    def evaluate(self, node: ast.AST | None) -> Value:
        # Half of all nodes are names and constants, so these are tried first and need no call.
        if type(node) is ast.Name:
            value = self.scope.get(node.id) or Value(type=node.id)
        elif type(node) is ast.Constant:
            text = node.value
            value = Value(text) if type(text) is str and text.isascii() else self._constant(text)
        elif type(node) is ast.Call:
            value = self.call(node)
        else:
            value = self._evaluate(node) if node else ANYTHING
        machine = self.machine
        machine.budget -= 1 + len(value.items) // 50 + len(value.text) // CHARACTERS_PER_UNIT
        if machine.budget < 0:
            raise TooTangledError
        return value

    def assign(self, target: ast.AST, value: Value) -> None:
        match target:
            case ast.Name():
                self.scope[target.id] = value
            case ast.Tuple(targets) | ast.List(targets):
                matched = len(value.items) == len(targets)
                for index, part in enumerate(targets):
                    self.assign(part, value.items[index] if matched else blend([value]))
            case ast.Attribute(_, name):
                self.process.attributes[name] = value
            case ast.Subscript(container):
                self.taint(container, [value])

    def taint(self, holder: ast.AST, values: Sequence[Value]) -> None:
        """Note that an object now holds these values too."""
        if isinstance(holder, ast.Name | ast.Attribute) and any(v.sources for v in values):
            old = self.evaluate(holder)
            self.update(holder, replace(old, sources=blend([old, *values]).sources))

    def update(self, holder: ast.AST, value: Value) -> None:
        """Change an object in place."""
        if isinstance(holder, ast.Name):
            self.changed.add(holder.id)
        if isinstance(holder, ast.Name | ast.Attribute):
            self.assign(holder, value)

    def each(self, iterable: Value) -> Iterable[Value]:
        """The members that are worth a round of a loop."""
        items = iterable.items
        if iterable.keys:
            return sifting.rounds(self.machine, [Value(key) for key in iterable.keys])
        if len(items) > _FEW and all(item.text.isdecimal() for item in items):
            # Numbers may spell a command, so their order and repeats matter.
            return items[:_MAX_CHARACTERS] if self.machine.has_plenty else [ANYTHING]
        single = iterable if iterable.type == PATH else iterable.saying(iterable.text)
        if iterable.type.partition(".")[0] in self.process.packages:
            single = replace(single, type=f"{iterable.type}.item"[-_MAX_TYPE:])
        return sifting.rounds(self.machine, items or [single])

    def unpack(self, nodes: Sequence[ast.expr]) -> list[Value]:
        values: list[Value] = []
        for node in nodes:
            value = self.evaluate(node)
            if value.items and type(node) is ast.Starred:
                values += value.items
            else:
                values.append(value)
        return values

    def attribute(self, owner: Value, name: str) -> Value:
        if owner.type == PATH and name in ("parent", "path"):
            return join_paths([owner, Value(".." if name == "parent" else ".")])
        if (stored := self.process.attributes.get(name)) and owner.type in ("", OBJECT):
            return stored
        return self.named(f"{owner.type}.{name}"[-_MAX_TYPE:], owner)

    def named(self, name: str, owner: Value = ANYTHING) -> Value:
        if name in ("sys.argv", "sys.stdin"):
            return self.process.arguments if name == "sys.argv" else self.process.stdin
        if name == "sys.executable":
            return Value("python")
        if name == "os.environ":
            return replace(network.environment(), type=name)
        return Value(str(MODES[name]) if name in MODES else UNKNOWN, owner.sources, type=name)

    def _evaluate(self, node: ast.AST) -> Value:
        # Commonest first. Comparing types is several times quicker than `match`.
        if type(node) is ast.Attribute:
            return self.attribute(self.evaluate(node.value), node.attr)
        if type(node) is ast.Tuple or type(node) is ast.List or type(node) is ast.Set:
            return collection(self.unpack(node.elts))
        if type(node) is ast.Subscript:
            return self._subscript(self.evaluate(node.value), node.slice)
        if type(node) is ast.Compare:
            return collection([self.evaluate(node.left), *map(self.evaluate, node.comparators)])
        if type(node) is ast.FormattedValue:
            return self.evaluate(node.value)
        if type(node) is ast.JoinedStr:
            return join([EMPTY, *map(self.evaluate, node.values)])
        if type(node) is ast.BinOp:
            return _operate(self.evaluate(node.left), node.op, self.evaluate(node.right))
        if type(node) is ast.Dict:
            names = [self.evaluate(key).text for key in node.keys]
            return collection(list(map(self.evaluate, node.values)), names)
        return self._composite(node)

    def _composite(self, node: ast.AST) -> Value:
        match node:
            case ast.UnaryOp(op=ast.USub(), operand=ast.Constant(int(number))):
                return self._constant(-number)
            case ast.UnaryOp():
                return collection([self.evaluate(node.operand)])
            case ast.BoolOp():
                choices = list(map(self.evaluate, node.values))
                return _either(choices) if isinstance(node.op, ast.Or) else collection(choices)
            case ast.IfExp():
                self.evaluate(node.test)
                return _either([self.evaluate(node.body), self.evaluate(node.orelse)])
            case ast.Await(inner) | ast.Starred(inner):
                return self.evaluate(inner)
            case (
                ast.ListComp(item, loops) | ast.GeneratorExp(item, loops) | ast.SetComp(item, loops)
            ):
                return collection(self._comprehend(item, loops))
            case ast.DictComp(_, item, loops):
                return blend(self._comprehend(item, loops))
            case ast.NamedExpr(target, inner):
                self.assign(target, value := self.evaluate(inner))
                return value
        parts = [child for child in ast.iter_child_nodes(node) if isinstance(child, ast.expr)]
        return collection([self.evaluate(part) for part in parts])

    def _constant(self, constant: object) -> Value:
        if isinstance(constant, int) and constant.bit_length() > 64:
            return ANYTHING
        text = to_text(constant) if isinstance(constant, bytes) else mended(str(constant))
        return Value(text, self.code.sources) if UNKNOWN in text else Value(text)

    def _comprehend(self, item: ast.expr, loops: list[ast.comprehension]) -> list[Value]:
        if not loops:
            return [self.evaluate(item)]
        results = []
        for member in self.each(self.evaluate(loops[0].iter)):
            self.assign(loops[0].target, member)
            for condition in loops[0].ifs:
                self.evaluate(condition)
            results += self._comprehend(item, loops[1:])
        return results

    def _subscript(self, owner: Value, index: ast.expr) -> Value:
        if isinstance(index, ast.Slice):
            if isinstance(index.step, ast.UnaryOp) and not (index.lower or index.upper):
                return decode(owner, "reversal") if owner.known else owner
            start = self.evaluate(index.lower).text
            return collection(owner.items[1:]) if start == "1" and owner.items else blend([owner])
        key = self.evaluate(index).text
        if owner.type == "os.environ":
            return variable(self.machine, key)
        keys = owner.keys or tuple(map(str, range(len(owner.items))))
        return owner.items[keys.index(key)] if key in keys else self.attribute(owner, "item")


def _either(choices: list[Value]) -> Value:
    best = next((choice for choice in choices if choice.text != UNKNOWN), choices[0])
    return replace(best, sources=blend(choices).sources)


def _operate(left: Value, operator: ast.operator, right: Value) -> Value:
    match operator:
        case ast.Add() if left.items or right.items:
            return collection([*left.items, *right.items])
        case ast.Add():
            return join([left, right])
        case ast.Div() if PATH in (left.type, right.type):
            return join_paths([left, right])
        case ast.Mod():
            literals = [left.saying(part) for part in _PLACEHOLDER.split(left.text)]
            filling = [*(right.items or [right])][: len(literals) - 1]
            filling += [EMPTY] * (len(literals) - len(filling))
            text = join(
                [part for pair in zip(literals, filling, strict=True) for part in pair]
            ).text
            return blend([left, right], text)
        case ast.BitOr() if left.text.isdecimal() and right.text.isdecimal():
            return Value(str(int(left.text[:9]) | int(right.text[:9])))
        case ast.BitOr() if right.type == "stat.S_ISUID":
            return Value(right.text)
        case ast.BitXor():
            return blend([left, right]).marked("encrypted", "xor")
    return blend([left, right])
