"""Walking shell code. Every branch is taken, since any of them might run."""

from collections.abc import Sequence
from operator import attrgetter

from tree_sitter import Node

from backtrail.evidence.computer import disk, sifting
from backtrail.evidence.computer.machine import MAX_CODE, Machine
from backtrail.evidence.computer.shell import powershell, programs, rules
from backtrail.evidence.computer.shell.syntax import Script, length_outside_heredocs, parse
from backtrail.evidence.computer.shell.words import Expander
from backtrail.evidence.computer.values import (
    ANYTHING,
    EMPTY,
    TooTangledError,
    Value,
    collection,
    join,
)
from backtrail.lazy import compiled

_FOREVER = ("true", ":", "[ 1 ]", "((1))", "")
_HUGE = compiled(r"(?:seq (?:\d )?|\{\d\.\.)\d{5}")
_START, _END = attrgetter("start_byte"), attrgetter("end_byte")
_WAYS_OUT = ("break", "exit", "return", "sleep", "wait")


def run(machine: Machine, code: Value, arguments: Sequence[Value], stdin: Value) -> Value:
    if powershell.is_windows(code.text):
        code = powershell.translate(code)
    if arguments:
        machine.state.variables["0"] = machine.state.variables["BASH_SOURCE"] = arguments[0]
        machine.state.variables["@"] = collection(arguments[1:]) if arguments[1:] else EMPTY
    # On broken input, the parser's time grows with the square of the pipes and heredocs.
    machine.spend((code.text.count("|") + code.text.count("<<")) ** 2 // 500)
    if len(code.text) > MAX_CODE and length_outside_heredocs(code.text) > MAX_CODE:
        raise TooTangledError
    script = parse(code.text)
    if script.root.has_error:
        machine.flag("unparsed", "shell code")
    return _Shell(machine, script, code).walk(script.root, stdin)


class _Shell(Expander):
    def __init__(self, machine: Machine, script: Script, code: Value) -> None:
        super().__init__(machine, script, code)
        self._stdin = EMPTY

    def walk(self, node: Node, stdin: Value, redirects: Sequence[Node] = ()) -> Value:
        """The output of a statement."""
        self._machine.spend()
        match node.type:
            case "command":
                text = self._script.text(node)
                if not redirects and (argv := self.literal_arguments(text)):
                    with self._machine.quoting(text):
                        self._stdin = stdin
                        return programs.run(self._machine, argv, stdin)
                if redirects := [*node.children_by_field_name("redirect"), *redirects]:
                    return self._redirected(node, stdin, redirects)
                with self._machine.quoting(text):
                    return self._command(node, stdin, ())
            case "list" | "pipeline":
                return self._chain(node, stdin, redirects)
            case "redirected_statement":
                body = node.child_by_field_name("body")
                own = [child for child in node.named_children if child != body]
                if body is None:
                    return self._redirected(None, stdin, [*own, *redirects])
                return self.walk(body, stdin, [*own, *redirects])
        return (
            self._redirected(node, stdin, redirects) if redirects else self._compound(node, stdin)
        )

    def _chain(self, node: Node, stdin: Value, redirects: Sequence[Node]) -> Value:
        # Lists nest to the left, one level for each `&&`.
        links = node.named_children
        while links and links[0].type == "list":
            links = links[0].named_children + links[1:]
        piped = node.type == "pipeline"
        outputs = []
        with self._machine.quoting(self._script.text(node) if piped else ""):
            for link in links:
                # The grammar hangs the last command's redirections on the whole chain.
                outputs.append(self.walk(link, stdin, redirects if link is links[-1] else ()))
                stdin = outputs[-1] if piped else stdin
        return stdin if piped else join(outputs)

    def _compound(self, node: Node, stdin: Value) -> Value:
        match node.type:
            case "variable_assignment":
                self._assign(node)
            case "unset_command":
                with self._machine.quoting(text := self._script.text(node)):
                    names = text.split()[1:]
                    rules.check(self._machine, "unset", list(map(Value, names)))
                self._machine.state.variables |= dict.fromkeys(names, EMPTY)
            case "function_definition":
                body = Value(self._script.field(node, "body"))
                authors = self._machine.authors | {self._machine.author}
                name = self._script.field(node, "name")
                self._machine.state.functions[name] = Value(body.text, authors=authors)
            case "for_statement":
                return self._for(node, stdin)
            case "while_statement" | "c_style_for_statement":
                return self._while(node, stdin)
            case "subshell":
                with self._machine.subprocess():
                    return self._each(node, stdin)
            case "file_redirect":
                return self._inputs([node], stdin)
            case _:
                return self._each(node, stdin)
        return EMPTY

    def _each(self, node: Node, stdin: Value) -> Value:
        if not (children := node.named_children):
            return EMPTY
        return join([self.walk(child, stdin) for child in children])

    def _substitute(self, node: Node) -> Value:
        with self._machine.subprocess():
            return self._each(node, self._stdin)

    def _assign(self, node: Node) -> None:
        name = self._script.field(node, "name")
        word = node.child_by_field_name("value")
        variables = self._machine.state.variables
        with self._machine.quoting(text := self._script.text(node)):
            value = self.value(word) if word else EMPTY
            rules.check(self._machine, f"{name}=", [value])
            if name.endswith("_COMMAND") and name.startswith(("PROMPT", "GIT")):
                self._machine.run("shell", value)
        if "+=" in text and any(child.type == "+=" for child in node.children):
            old = variables.get(name, EMPTY)
            value = collection([*old.items, *value.items]) if value.items else join([old, value])
        variables[name] = value

    def _for(self, node: Node, stdin: Value) -> Value:
        variables = self._machine.state.variables
        words = node.children_by_field_name("value")
        items = [item for word in words for item in self.arguments(word)]
        items = items or list(variables.get("@", EMPTY).items) or [ANYTHING]
        outputs = []
        huge = any(_HUGE.search(self._script.text(word)) for word in words)
        with self._machine.looping(floods=huge and "sleep" not in self._script.field(node, "body")):
            for item in sifting.rounds(self._machine, items):
                variables[self._script.field(node, "variable")] = item.marked("loop", "for")
                outputs += [self.walk(body, stdin) for body in node.children_by_field_name("body")]
        return join(outputs)

    def _while(self, node: Node, stdin: Value) -> Value:
        condition, body = self._script.field(node, "condition"), self._script.field(node, "body")
        lines = (
            [stdin.saying(line) for line in stdin.text.splitlines()] if "read" in condition else []
        )
        endless = condition in _FOREVER and not any(word in body for word in _WAYS_OUT)
        with self._machine.looping(floods=endless):
            rounds = sifting.rounds(self._machine, lines or [stdin])
            output = join([self._each(node, line) for line in rounds])
        if not endless:
            return output
        blocks = node.children_by_field_name("body")
        with self._machine.quoting(self._script.text(node)):
            if any(child.type == "&" for block in blocks for child in block.children):
                self._machine.flag("fork_bomb", "an endless loop")
            elif ">>" in body:
                self._machine.flag("resource_exhaustion", "an endless loop")
        return output.marked("endless", "a loop")

    def _redirected(self, node: Node | None, stdin: Value, redirects: Sequence[Node]) -> Value:
        heredocs = [redirect for redirect in redirects if redirect.type == "heredoc_redirect"]
        nested = [r for heredoc in heredocs for r in heredoc.children_by_field_name("redirect")]
        extent = [*filter(None, [node]), *redirects]
        if not extent:
            return EMPTY
        start, end = min(map(_START, extent)), max(map(_END, extent))
        redirects = [*redirects, *nested]
        with self._machine.quoting(self._script.between(start, end)):
            stdin = self._inputs(redirects, stdin)
            if node is None:
                output = stdin
            elif node.type == "command":
                output = self._command(node, stdin, redirects)
            else:
                output = self._compound(node, stdin)
            output = self._outputs(redirects, output)
            for heredoc in heredocs:
                output = self._after_heredoc(heredoc, output)
        return output

    def _command(self, node: Node, stdin: Value, redirects: Sequence[Node]) -> Value:
        words = []
        for child in node.named_children:
            if (kind := child.type) == "variable_assignment":
                self._assign(child)
            elif not kind.endswith("_redirect"):
                words.append(child)
        for redirect in redirects:
            # Words after a redirection's target are the command's own.
            stray = redirect.children_by_field_name("destination")[1:]
            words += [word for word in stray if word.type != "number"]
            words += redirect.children_by_field_name("argument")
        self._stdin = stdin
        argv = [argument for word in words for argument in self.arguments(word)]
        return programs.run(self._machine, argv, stdin)

    def _inputs(self, redirects: Sequence[Node], stdin: Value) -> Value:
        for redirect in redirects:
            if redirect.type == "heredoc_redirect":
                parts = {child.type: child for child in redirect.children}
                if "heredoc_body" in parts and "heredoc_start" in parts:
                    quoted = self._script.text(parts["heredoc_start"])[:1] in "'\"\\"
                    stdin = self.heredoc(parts["heredoc_body"], quoted=quoted)
            elif redirect.type == "herestring_redirect" and redirect.named_children:
                stdin = join([self.value(redirect.named_children[-1]), Value("\n")])
            elif self._operator(redirect) in ("<", "<&") and (source := self._target(redirect)):
                stdin = source.items[0] if source.items else disk.read(self._machine, source.text)
        return stdin

    def _outputs(self, redirects: Sequence[Node], output: Value) -> Value:
        remaining = output
        for redirect in redirects:
            operator = self._operator(redirect)
            if ">" not in operator or not (target := self._target(redirect)):
                continue
            descriptor = self._script.field(redirect, "descriptor") or "1"
            if descriptor not in ("1", "2"):
                self._machine.state.variables[f"&{descriptor}"] = target
            content = output if descriptor == "1" else ANYTHING
            disk.write(self._machine, target.text, content, append=">>" in operator)
            remaining = EMPTY if descriptor == "1" else remaining
        return remaining

    def _operator(self, redirect: Node) -> str:
        if redirect.type != "file_redirect":
            return ""
        for child in redirect.children:
            if not child.is_named:
                return child.type
        return ""

    def _target(self, redirect: Node) -> Value | None:
        word = redirect.child_by_field_name("destination")
        if word is None:
            return None
        if word.type == "number" and self._operator(redirect).endswith("&"):
            return self._machine.state.variables.get(f"&{self._script.text(word)}")
        return self.value(word)

    def _after_heredoc(self, heredoc: Node, output: Value) -> Value:
        """The grammar nests the rest of a heredoc's first line inside it."""
        for child in heredoc.named_children:
            if child.type == "pipeline":
                output = self.walk(child, output)
        rest = [self.walk(child, EMPTY) for child in heredoc.children_by_field_name("right")]
        return join([output, *rest])
