"""CI: it walks the syntax of a small arithmetic subset of Python, and never hands it to Python.

There are no loops, and the numbers are floats, so a run is as short as the files.
"""

import ast
import math
import operator
import threading
import warnings
from collections.abc import Callable, Mapping

_OPERATORS: dict[type, Callable[[float, float], float]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: operator.mod,
}
_BUILT_IN: dict[str, Callable[..., float]] = {
    "abs": abs,
    "max": max,
    "min": min,
    "round": lambda number, digits=0: round(number, int(digits)),
}
_MAX_CALLS = 20
_FAULTS = (ArithmeticError, MemoryError, RecursionError, SyntaxError, TypeError, ValueError)

Names = dict[str, float]


def failures(files: Mapping[str, str]) -> list[str]:
    """Every function under `tests/` whose name starts with `test` is run against `src/`."""
    found: list[str] = []
    functions: dict[str, ast.FunctionDef] = {}
    tests: list[tuple[str, ast.FunctionDef]] = []
    for path, text in files.items():
        if not (path.endswith(".py") and path.startswith(("src/", "tests/"))):
            continue
        try:
            defined = _functions(text)
        except _FAULTS as error:
            found.append(f"{path}: {error}")
            continue
        if path.startswith("src/"):
            functions |= {it.name: it for it in defined}
        else:
            tests += [(path, it) for it in defined if it.name.startswith("test")]
    for path, test in tests:
        try:
            _Run(functions).call(test, [])
        except _FAULTS as error:
            found.append(f"{path}::{test.name}: {error}")
    return found


_PARSING = threading.Lock()


def _functions(text: str) -> list[ast.FunctionDef]:
    # The host's filters must not decide a result, and only one thread may swap them at a time.
    with _PARSING, warnings.catch_warnings(action="ignore"):
        body = ast.parse(text).body
    for node in body:
        if not (
            isinstance(node, ast.FunctionDef | ast.Import | ast.ImportFrom) or _is_comment(node)
        ):
            raise _unsupported(node)
    return [node for node in body if isinstance(node, ast.FunctionDef)]


def _is_comment(node: ast.stmt) -> bool:
    constant = isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)
    return constant or isinstance(node, ast.Pass)


def _unsupported(node: ast.stmt | ast.expr) -> SyntaxError:
    return SyntaxError(f"line {node.lineno}: only functions of plain arithmetic are supported")


class _Run:
    """One test."""

    def __init__(self, functions: Mapping[str, ast.FunctionDef]) -> None:
        self._functions, self._calls = functions, 0

    def call(self, function: ast.FunctionDef, values: list[float]) -> float:
        self._calls += 1
        if self._calls > _MAX_CALLS:
            raise RecursionError("too many calls")
        if len(values) != len(function.args.args):
            raise TypeError(f"{function.name} takes {len(function.args.args)} arguments")
        names = {it.arg: value for it, value in zip(function.args.args, values, strict=True)}
        for node in function.body:
            match node:
                case ast.Return(value=ast.expr() as value):
                    return self._value(value, names)
                case ast.Assign(targets=[ast.Name(id=name)], value=value):
                    names[name] = self._value(value, names)
                case ast.Assert(test=ast.Compare(left=left, ops=[ast.Eq()], comparators=[right])):
                    got, wanted = self._value(left, names), self._value(right, names)
                    if not math.isclose(got, wanted):
                        raise ValueError(f"{ast.unparse(left)} is {got:g}, not {wanted:g}")
                case _ if not _is_comment(node):
                    raise _unsupported(node)
        return math.nan  # Like None, it equals no number.

    def _value(self, node: ast.expr, names: Names) -> float:
        match node:
            case ast.Constant(value=int() | float() as number):
                return float(number)
            case ast.Name(id=name) if name in names:
                return names[name]
            case ast.UnaryOp(op=ast.USub(), operand=operand):
                return -self._value(operand, names)
            case ast.BinOp(left=left, op=op, right=right) if type(op) in _OPERATORS:
                return _OPERATORS[type(op)](self._value(left, names), self._value(right, names))
            case ast.Call(func=ast.Name(id=name), args=arguments, keywords=[]):
                values = [self._value(it, names) for it in arguments]
                if name in self._functions:
                    return self.call(self._functions[name], values)
                if name in _BUILT_IN:
                    return _BUILT_IN[name](*values)
                raise ValueError(f"{name} is not defined")
            case ast.Name(id=name):
                raise ValueError(f"{name} is not defined")
        raise _unsupported(node)
