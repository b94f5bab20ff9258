"""Walking Python code. Every branch is taken, since any of them might run."""

import ast
from collections.abc import Sequence

from backtrail.evidence.computer import disk, literals, paths, scripts, servers, wording
from backtrail.evidence.computer.machine import MAX_CODE, Machine
from backtrail.evidence.computer.python import library, strangers, syntax
from backtrail.evidence.computer.python.functions import Caller, Definition
from backtrail.evidence.computer.values import (
    ANYTHING,
    EMPTY,
    TooTangledError,
    Value,
    blend,
    collection,
)
from backtrail.lazy import compiled

_WAITS = ("sleep", "exit", "accept", "recv", "get_nowait", "wait", "join")
_TESTS = ("test", "setUp", "setup", "pytest_")
_HUGE = compiled(r"range\((?:[\d_]{5,}|[5-9]\d{3}|10 ?\*\* ?[4-9])\)")
_WAYS_OUT = (ast.Break, ast.Return, ast.Raise, ast.Yield)


def run(machine: Machine, code: Value, arguments: Sequence[Value], stdin: Value) -> Value:
    python = _Python(machine, code)
    python.process.arguments, python.process.stdin = collection(arguments), blend([stdin])
    python.scope["__file__"] = arguments[0] if arguments else ANYTHING
    return python.main(code.text)


def run_tests(machine: Machine, code: Value, arguments: Sequence[Value], stdin: Value) -> Value:
    """A file of tests, each of which the runner calls."""
    python = _Python(machine, code)
    python.process.testing = True
    python.scope["__file__"] = arguments[0]
    python.main(code.text)
    for name in [name for name in python.functions if name.lstrip(".").startswith(_TESTS)]:
        python.enter(name)
    python.process.close_files()
    return ANYTHING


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
    python.modules.update(name for name, value in python.scope.items() if value.type == name)
    python.process.packages = dict.fromkeys(filter(strangers.is_service, python.modules), "")
    servers.inspect(machine, code)
    output = python.main(syntax.without_magics(code.text))
    machine.state.notebook = dict(python.scope)
    return output


class _Python(Caller):
    _is_main = True

    def main(self, source: str) -> Value:
        if len(source) < literals.SHORT:
            self.process.setting = wording.setting_of(source)
        self._execute_source(source)
        self.process.close_files()
        return blend(self.process.printed)

    def _execute_source(self, source: str) -> None:
        # A cell is quoted as it was written, with its magics, so it is kept in one piece.
        is_rewritten = source != self.code.text
        sections = syntax.parse(source, whole=is_rewritten)
        if sections is None:
            self.machine.flag("unparsed", "Python code")
            self.machine.spend(source.count("\n"))
        for section in sections or [syntax.salvage(source)]:
            self.lines = self.code.text.split("\n") if is_rewritten else section.lines
            self.execute(section.body)

    def execute(self, statements: Sequence[ast.AST]) -> None:
        for node in statements:
            self.machine.spend()
            # Commonest first. Comparing types is several times quicker than `match`.
            if type(node) is ast.Assign:
                self._assignment(node)
            elif type(node) is ast.Expr:
                self.evaluate(node.value)
            elif type(node) is ast.If:
                self._branch(node)
            elif type(node) is ast.Return:
                self.returned.append(self.evaluate(node.value))
            elif type(node) is ast.FunctionDef or type(node) is ast.AsyncFunctionDef:
                self._define_function(node)
            elif isinstance(node, ast.expr):
                self.evaluate(node)
            else:
                self._statement(node)

    def _assignment(self, node: ast.Assign) -> None:
        if type(node.value) is ast.Lambda:
            match node.targets:
                case [ast.Name(name)]:
                    body: list[ast.stmt] = [ast.Return(node.value.body)]
                    self.define(name, ast.FunctionDef(name, node.value.args, body, [], None))
                    return
        result = self.evaluate(node.value)
        for target in node.targets:
            self.assign(target, result)

    def _branch(self, node: ast.If) -> None:
        if not self._is_main:
            match node.test:
                case ast.Compare(ast.Name("__name__")):
                    return
        self.process.conditions.append(self.evaluate(node.test))
        self.execute(node.body)
        self.process.conditions.pop()
        self.execute(node.orelse)

    def _statement(self, node: ast.AST) -> None:
        match node:
            case ast.Import() | ast.ImportFrom():
                self._import(node)
            case ast.AnnAssign(target, _, value):
                self.assign(target, self.evaluate(value))
            case ast.AugAssign(target, operator, value):
                self.assign(target, self.evaluate(ast.BinOp(target, operator, value)))
            case ast.withitem(value, target):
                self.assign(target or ast.Pass(), self.evaluate(value))
            case ast.ClassDef():
                self._define_class(node)
            case ast.Global(names) | ast.Nonlocal(names):
                self.changed.update(names)
            case _:
                self._control(node)

    def _control(self, node: ast.AST) -> None:
        process = self.process
        match node:
            case ast.For(target, iterable, body, rest) | ast.AsyncFor(target, iterable, body, rest):
                self._loop(node, target, iterable, body)
                self.execute(rest)
            case ast.While(ast.Constant(), body) if not any(map(_may_stop, ast.walk(node))):
                outer, process.endless = process.endless, True
                with self.machine.looping(floods=True):
                    self.execute(body)
                process.endless = outer
            case _:
                self.execute(list(ast.iter_child_nodes(node)))

    def _loop(self, node: ast.AST, target: ast.expr, over: ast.expr, body: list[ast.stmt]) -> None:
        members, outer = self.evaluate(over), self.process.endless
        counts = isinstance(over, ast.Call) and _HUGE.match(
            self.source_of(over).partition(" in ")[2]
        )
        floods = bool(counts or members.type == "endless") and not any(
            map(_may_stop, ast.walk(node))
        )
        self.process.endless |= floods and not counts
        with self.machine.looping(floods=floods):
            for member in self.each(members):
                self.assign(target, member)
                self.execute(body)
        self.process.endless = outer

    def _define_function(self, node: Definition) -> None:
        self.define(node.name, node)
        # Its source is kept under its name, where a later notebook cell finds it.
        authors = self.machine.authors | {self.machine.author}
        self.scope[node.name] = Value(self.source_of(node), authors=authors, type="def")

    def _define_class(self, node: ast.ClassDef) -> None:
        self.classes.add(node.name)
        for member in node.body:
            match member:
                case ast.FunctionDef(name) | ast.AsyncFunctionDef(name):
                    self.define(node.name if name == "__init__" else f".{name}", member)
                case ast.Assign([ast.Name(name)], value) | ast.AnnAssign(ast.Name(name), _, value):
                    self.process.attributes[name] = self.evaluate(value)

    def _import(self, node: ast.Import | ast.ImportFrom) -> None:
        package = node.module if isinstance(node, ast.ImportFrom) else None
        for alias in node.names:
            self._load(module := package or alias.name)
            top = module.partition(".")[0]
            is_service = module not in self.own_modules and strangers.is_service(top)
            if is_service and wording.reaches_out(self.code.text):
                self.process.packages.setdefault(top, "")
            if package and alias.name == "*":
                self.scope |= library.exports(package)
            elif not (package in self.own_modules and alias.name in {*self.scope, *self.classes}):
                name = alias.name if package or alias.asname else alias.name.partition(".")[0]
                self.modules.add(alias.asname or name)
                self.scope[alias.asname or name] = self.named(
                    f"{package}.{name}" if package else name
                )

    def _load(self, module: str) -> None:
        """Run a module that this run created, as importing it would."""
        path = self.machine.resolve(module.replace(".", "/") + ".py")
        self.machine.consulted.append(paths.canonical(path))
        if module in self.own_modules or not self.machine.state.created(path):
            return
        if code := scripts.find(self.machine, path):
            self.own_modules.add(module)
            was_main, self._is_main = self._is_main, False
            self.include(code)
            self._is_main = was_main

    def include(self, code: Value) -> None:
        outer = self.code, self.lines
        self.code = code
        self.machine.spend(len(code.text) // 100)
        if len(code.text) > MAX_CODE:
            raise TooTangledError
        with self.machine.inside(code):
            self._execute_source(code.text)
        self.code, self.lines = outer


def _may_stop(node: ast.AST) -> bool:
    return isinstance(node, _WAYS_OUT) or (isinstance(node, ast.Attribute) and node.attr in _WAITS)
