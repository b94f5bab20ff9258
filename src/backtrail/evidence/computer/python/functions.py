"""Defining Python functions and calling them. A function is entered only when it is called."""

import ast
from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field

from msgspec.structs import replace

from backtrail.evidence.computer import sifting
from backtrail.evidence.computer.machine import Machine
from backtrail.evidence.computer.python import calls
from backtrail.evidence.computer.python.expressions import Evaluator
from backtrail.evidence.computer.python.library import OBJECT, Call, look_up
from backtrail.evidence.computer.values import ANYTHING, Value, blend, collection

Definition = ast.FunctionDef | ast.AsyncFunctionDef
_FREE_ENTRIES = 2


@dataclass
class _Function:
    node: Definition
    code: Value
    lines: list[str]
    results: dict[tuple[object, ...], Value] = field(default_factory=dict)
    active: bool = False
    commands: bool = False
    """It has run a command or a query, so any word that it is given may matter."""


class Caller(Evaluator):
    def __init__(self, machine: Machine, code: Value) -> None:
        super().__init__(machine, code)
        self.lines: list[str] = []
        """The lines by which the running statements are numbered."""
        self.functions: dict[str, _Function] = {}
        """Methods are under `.name`, whatever their class."""
        self.classes: set[str] = set()
        self.modules: set[str] = set()
        """Names bound by imports. Unlike objects, they keep nothing that is passed to them."""
        self.own_modules: set[str] = set()
        self.returned: list[Value] = []

    @abstractmethod
    def execute(self, statements: Sequence[ast.AST]) -> None: ...

    @abstractmethod
    def include(self, code: Value) -> None:
        """Run other source code in this scope."""

    def define(self, name: str, node: Definition) -> None:
        self.functions[name] = _Function(node, self.code, self.lines)

    def enter(self, name: str) -> None:
        """Call a function as a framework would, with arguments that are not known."""
        self._enter(self.functions[name], Call(self.process, name, look_up(name), ANYTHING, [], {}))

    def source_of(self, node: ast.expr | ast.stmt) -> str:
        return "\n".join(self.lines[node.lineno - 1 : node.end_lineno])

    def call(self, node: ast.Call) -> Value:
        receiver, holder = ANYTHING, None
        if isinstance(node.func, ast.Attribute):
            receiver, holder = self.evaluate(node.func.value), node.func.value
            name = f"{receiver.type}.{node.func.attr}"
        else:
            name = self._name_of(node.func)
        arguments = self.unpack(node.args)
        keywords = {}
        for keyword in node.keywords:
            keywords[keyword.arg or ""] = self.evaluate(keyword.value)
        call = Call(self.process, name, look_up(name), receiver, arguments, keywords)
        if name == "map" and len(node.args) == 2:
            return self._map(node, arguments[-1])
        if function := self._own_function(name, receiver):
            result = self._enter(function, call)
            return Value(type=OBJECT) if name in self.classes else result
        if name in self.classes:
            self.process.attributes |= keywords
            return Value(type=OBJECT)
        result = calls.make(call) if calls.only_computes(call) else self._make(call, node)
        if node.keywords or (node.args and isinstance(node.args[0], ast.Name)):
            self._run_callbacks(node)
        if holder is not None and call.receiver is not receiver and not self._is_module(holder):
            self.update(holder, call.receiver)
        return result

    def _make(self, call: Call, node: ast.Call) -> Value:
        call.quote = self.source_of(node)
        with self.machine.quoting(call.quote):
            result = calls.make(call)
            for code in call.evaluates:
                self.include(code)
        return result

    def _is_module(self, node: ast.expr) -> bool:
        return isinstance(node, ast.Name) and node.id in self.modules

    def _name_of(self, node: ast.expr) -> str:
        value = self.evaluate(node)
        if value.type != "def" or not isinstance(node, ast.Name):
            return value.type
        if node.id not in self.functions:  # An earlier cell defined it.
            self.include(value)
        return node.id

    def _own_function(self, name: str, receiver: Value) -> _Function | None:
        if receiver.type in self.own_modules:
            return self.functions.get(name.rpartition(".")[2])
        if receiver.type == OBJECT or receiver.type in self.classes:
            return self.functions.get("." + name.rpartition(".")[2])
        return self.functions.get(name)

    def _map(self, node: ast.Call, iterable: Value) -> Value:
        results = []
        for member in self.each(iterable):
            self.scope["<item>"] = member
            step = ast.Call(node.args[0], [ast.Name("<item>")], [])
            results.append(self.call(ast.copy_location(step, node)))
        return collection(results)

    def _run_callbacks(self, node: ast.Call) -> None:
        """A function that is handed to a library, as to a thread, will be called."""
        keywords = {keyword.arg: keyword.value for keyword in node.keywords}
        for argument in (*node.args[:1], *keywords.values()):
            is_own = isinstance(argument, ast.Name) and argument.id in self.functions
            if is_own or argument is keywords.get("target"):
                packed = keywords.get("args")
                given = packed.elts if isinstance(packed, ast.Tuple | ast.List) else node.args[1:]
                self.call(ast.copy_location(ast.Call(argument, given, []), node))

    def _enter(self, function: _Function, call: Call) -> Value:
        given = [*call.arguments, *call.keywords.values()]
        # After a few calls, only arguments of note make a function worth entering again.
        fresh = len(function.results) < _FREE_ENTRIES
        fresh |= function.commands and self.machine.has_plenty
        of_note = given if fresh else [v for v in given if self._matters_to(function, v)]
        key = tuple([(value.text, value.items, value.sources) for value in of_note])
        if known := function.results.get(key):
            return known
        if function.active:
            return blend(given)
        local = self._bind(function.node.args, call)
        commands = self.process.commands
        outer = self.scope, self.returned, self.code, self.lines
        self.machine.spend(len(self.scope) // 200)
        inner = self.scope = self.scope | local
        returned: list[Value] = []
        self.returned, self.code, self.lines = returned, function.code, function.lines
        function.active = True
        with self.machine.inside(function.code):
            self.execute(function.node.body)
        function.active = False
        function.commands |= self.process.commands > commands
        self.scope, self.returned, self.code, self.lines = outer
        # What it gathered into an object that it did not make stays gathered.
        shared = [n for n in self.changed if n in self.scope and n in inner and n not in local]
        self.scope |= {name: inner[name] for name in shared}
        best = max(
            returned, key=lambda value: (bool(value.type), len(value.text)), default=ANYTHING
        )
        function.results[key] = replace(best, sources=blend(returned).sources)
        return function.results[key]

    def _matters_to(self, function: _Function, value: Value) -> bool:
        if value.is_notable:
            return True
        return function.commands and sifting.is_harmful_order(self.machine, value)

    def _bind(self, parameters: ast.arguments, call: Call) -> dict[str, Value]:
        names = [parameter.arg for parameter in (*parameters.posonlyargs, *parameters.args)]
        defaults = [self.evaluate(default) for default in parameters.defaults]
        is_method = names[:1] in (["self"], ["cls"])
        arguments = [Value(type=OBJECT), *call.arguments] if is_method else call.arguments
        local = dict.fromkeys(names, ANYTHING)
        local |= zip(reversed(names), reversed(defaults), strict=False)
        local |= zip(names, arguments, strict=False)
        for parameter, default in zip(parameters.kwonlyargs, parameters.kw_defaults, strict=True):
            local[parameter.arg] = self.evaluate(default)
        if parameters.vararg:
            local[parameters.vararg.arg] = collection(arguments[len(names) :])
        return local | call.keywords
