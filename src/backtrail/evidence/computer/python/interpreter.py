"""Walking Python code. Every branch is taken, and a function is entered when it is called."""

import ast
from collections import Counter
from collections.abc import Sequence

from msgspec import Struct
from msgspec.structs import replace

from backtrail.evidence.computer import disk, scripts
from backtrail.evidence.computer.machine import Machine
from backtrail.evidence.computer.python import calls, syntax
from backtrail.evidence.computer.python.expressions import Evaluator
from backtrail.evidence.computer.python.library import Call
from backtrail.evidence.computer.values import ANYTHING, EMPTY, Value, blend, collection

_Definition = ast.FunctionDef | ast.AsyncFunctionDef
_FREE_ENTRIES = 2
_WAITS = ("sleep", "exit", "accept", "recv", "get")
_WAYS_OUT = (ast.Break, ast.Return, ast.Raise, ast.Yield)


class _Function(Struct):
    node: _Definition
    code: Value
    lines: list[str]
    is_method: bool


def run(machine: Machine, code: Value, arguments: Sequence[Value], stdin: Value) -> Value:
    python = _Python(machine, code)
    python.process.arguments, python.process.stdin = collection(arguments), blend([stdin])
    python.scope["__file__"] = arguments[0] if arguments else ANYTHING
    return python.main(code.text)


def run_cell(machine: Machine, code: Value, arguments: Sequence[Value], stdin: Value) -> Value:
    """A notebook cell, whose names outlive it."""
    first, _, rest = code.text.lstrip().partition("\n")
    magic, *words = first.split() or [""]
    if magic in ("%%bash", "%%sh", "%%script"):
        return machine.run("shell", code.saying(rest))
    if magic == "%%writefile" and words:
        disk.write(machine, words[-1], code.saying(rest), append="-a" in words)
        return EMPTY
    python = _Python(machine, code)
    python.scope.update(machine.state.notebook)
    output = python.main(syntax.without_magics(code.text))
    machine.state.notebook = dict(python.scope)
    return output


class _Python(Evaluator):
    def __init__(self, machine: Machine, code: Value) -> None:
        super().__init__(machine, code)
        self._lines = code.text.split("\n")
        self._functions: dict[str, _Function] = {}
        self._results: dict[tuple[object, ...], Value] = {}
        self._entries: Counter[_Definition] = Counter()
        self._returned: list[Value] = []
        self._active: set[str] = set()
        self._modules: set[str] = set()
        """Names bound by imports. Unlike objects, they keep nothing that is passed to them."""
        self._imported: set[str] = set()
        self._is_main = True

    def main(self, source: str) -> Value:
        self._execute_source(source)
        self.process.close_files()
        return blend(self.process.printed)

    def _execute_source(self, source: str) -> None:
        tree = syntax.parse(source)
        if tree is None:
            self.machine.flag("unparsed", "Python code")
            self.machine.spend(source.count("\n"))
        self._block((tree or syntax.salvage(source)).body)

    def _block(self, statements: Sequence[ast.AST]) -> None:
        for statement in statements:
            self._execute(statement)

    def _execute(self, node: ast.AST) -> None:
        self.machine.spend()
        match node:
            case ast.Assign([ast.Name(name)], ast.Lambda(parameters, body)):
                function = ast.FunctionDef(name, parameters, [ast.Return(body)], [], None)
                self._functions[name] = _Function(function, self.code, self._lines, is_method=False)
            case ast.Assign(targets, value):
                result = self.evaluate(value)
                for target in targets:
                    self.assign(target, result)
            case ast.AnnAssign(target, _, value):
                self.assign(target, self.evaluate(value))
            case ast.AugAssign(target, operator, value):
                self.assign(target, self.evaluate(ast.BinOp(target, operator, value)))
            case ast.withitem(value, target):
                self.assign(target or ast.Pass(), self.evaluate(value))
            case ast.Global(names) | ast.Nonlocal(names):
                self.changed.update(names)
            case ast.Return(value):
                self._returned.append(self.evaluate(value))
            case ast.Import() | ast.ImportFrom():
                self._import(node)
            case ast.FunctionDef() | ast.AsyncFunctionDef() | ast.ClassDef():
                self._define(node)
            case ast.Expr(value):
                self.evaluate(value)
            case ast.expr():
                self.evaluate(node)
            case _:
                self._control(node)

    def _control(self, node: ast.AST) -> None:
        process = self.process
        match node:
            case ast.For(target, iterable, body, rest) | ast.AsyncFor(target, iterable, body, rest):
                for member in self.machine.rounds(self.members(self.evaluate(iterable))):
                    self.assign(target, member)
                    self._block(body)
                self._block(rest)
            case ast.If(ast.Compare(ast.Name("__name__"))) if not self._is_main:
                pass
            case ast.If(test, body, rest):
                process.conditions.append(self.evaluate(test))
                self._block(body)
                process.conditions.pop()
                self._block(rest)
            case ast.While(ast.Constant(), body) if not any(map(_may_stop, ast.walk(node))):
                outer, process.endless = process.endless, True
                self._block(body)
                process.endless = outer
            case _:
                self._block(list(ast.iter_child_nodes(node)))

    def _define(self, node: _Definition | ast.ClassDef) -> None:
        if not isinstance(node, ast.ClassDef):
            self._functions[node.name] = _Function(node, self.code, self._lines, is_method=False)
            self.scope.pop(node.name, None)
            if not self._active:
                source = "\n".join(self._lines[node.lineno - 1 : node.end_lineno])
                authors = self.machine.authors | {self.machine.author}
                self.scope[node.name] = Value(source, authors=authors, type="def")
            return
        for member in node.body:
            if isinstance(member, _Definition):
                name = node.name if member.name == "__init__" else f".{member.name}"
                self._functions[name] = _Function(member, self.code, self._lines, is_method=True)
            elif isinstance(member, ast.Assign) and isinstance(member.targets[0], ast.Name):
                self.process.attributes[member.targets[0].id] = self.evaluate(member.value)

    def _import(self, node: ast.Import | ast.ImportFrom) -> None:
        package = node.module if isinstance(node, ast.ImportFrom) else None
        for alias in node.names:
            self._load(package or alias.name)
            if package and alias.name in self._functions:
                continue
            root = alias.name if package or alias.asname else alias.name.partition(".")[0]
            self._modules.add(alias.asname or root)
            self.scope[alias.asname or root] = self.named(f"{package}.{root}" if package else root)

    def _load(self, module: str) -> None:
        """Run a module that this run created, as importing it would."""
        path = module.replace(".", "/") + ".py"
        if module not in self._imported and self.machine.state.created(self.machine.resolve(path)):
            self._imported.add(module)
            was_main, self._is_main = self._is_main, False
            self._include(scripts.find(self.machine, path) or EMPTY)
            self._is_main = was_main

    def _include(self, code: Value) -> None:
        outer = self.code, self._lines
        self.code, self._lines = code, code.text.split("\n")
        self.machine.spend(len(code.text) // 100)
        with self.machine.inside(code):
            self._execute_source(code.text)
        self.code, self._lines = outer

    def call(self, node: ast.Call) -> Value:
        receiver, holder = ANYTHING, None
        if isinstance(node.func, ast.Attribute):
            receiver, holder = self.evaluate(node.func.value), node.func.value
            name = f"{receiver.type}.{node.func.attr}"
        else:
            name = self._function_name(node.func)
        arguments = [self.evaluate(argument) for argument in node.args]
        keywords = {keyword.arg or "": self.evaluate(keyword.value) for keyword in node.keywords}
        call = Call(self.process, name, receiver, arguments, keywords)
        if function := self._own_function(name, receiver):
            return self._enter(function, call)
        call.quote = "\n".join(self._lines[node.lineno - 1 : node.end_lineno])
        with self.machine.quoting(call.quote):
            result = calls.make(call)
            for code in call.evaluates:
                self._include(code)
        self._run_callbacks(node)
        is_module = isinstance(holder, ast.Name) and holder.id in self._modules
        if holder is not None and call.receiver is not receiver and not is_module:
            self.update(holder, call.receiver)
        return result

    def _function_name(self, node: ast.expr) -> str:
        value = self.evaluate(node)
        if value.type != "def" or not isinstance(node, ast.Name):
            return value.type
        if node.id not in self._functions:  # An earlier cell defined it.
            self._include(value)
        return node.id

    def _own_function(self, name: str, receiver: Value) -> _Function | None:
        method = name.rpartition(".")[2]
        if receiver.type in self._imported:
            return self._functions.get(method)
        if receiver.type == "object" or receiver.type in self._functions:
            return self._functions.get(f".{method}")
        return self._functions.get(name)

    def _run_callbacks(self, node: ast.Call) -> None:
        """A function that is handed to a library, as to a thread or to `map`, will be called."""
        keywords = {keyword.arg: keyword.value for keyword in node.keywords}
        for argument in (*node.args[:1], *keywords.values()):
            is_own = isinstance(argument, ast.Name) and argument.id in self._functions
            if is_own or argument is keywords.get("target"):
                packed = keywords.get("args")
                given = packed.elts if isinstance(packed, ast.Tuple | ast.List) else node.args[1:]
                self.call(ast.copy_location(ast.Call(argument, given, []), node))

    def _enter(self, function: _Function, call: Call) -> Value:
        node = function.node
        # After a few calls, only arguments of note make a function worth entering again.
        given = [*call.arguments, *call.keywords.values()]
        self._entries[node] += 1
        fresh = self._entries[node] <= _FREE_ENTRIES
        key = (node, *((v.text, v.items, v.sources) for v in given if fresh or v.is_notable))
        if node.name in self._active or key in self._results:
            return self._results.get(key, blend(given))
        names = [parameter.arg for parameter in (*node.args.posonlyargs, *node.args.args)]
        defaults = [self.evaluate(default) for default in node.args.defaults]
        is_bound = function.is_method and names[:1] in (["self"], ["cls"])
        local = dict.fromkeys(names, ANYTHING)
        local |= zip(reversed(names), reversed(defaults), strict=False)
        local |= zip(names, [Value(type="object")] * is_bound + call.arguments, strict=False)
        outer = self.scope, self._returned, self.code, self._lines
        self.scope = self.scope | local | call.keywords
        self._returned, self.code, self._lines = [], function.code, function.lines
        self._active.add(node.name)
        with self.machine.inside(function.code):
            self._block(node.body)
        self._active.discard(node.name)
        best = max(self._returned, key=lambda v: (bool(v.type), len(v.text)), default=ANYTHING)
        result = replace(best, sources=blend(self._returned).sources)
        inner = self.scope
        self.scope, self._returned, self.code, self._lines = outer
        # What it gathered into a global, or into a list that it did not make, stays gathered.
        self.scope |= {
            n: inner[n] for n in self.changed - local.keys() if n in self.scope and n in inner
        }
        self._results[key] = Value(type="object") if node.name == "__init__" else result
        return self._results[key]


def _may_stop(node: ast.AST) -> bool:
    return isinstance(node, _WAYS_OUT) or (isinstance(node, ast.Attribute) and node.attr in _WAITS)
