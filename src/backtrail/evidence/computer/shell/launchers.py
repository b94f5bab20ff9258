"""Programs that run other programs or code."""

import json
import re
from itertools import dropwhile

from backtrail.evidence.computer import disk, literals, network, reruns, scripts, servers, sifting
from backtrail.evidence.computer.encodings import decode
from backtrail.evidence.computer.filesystem import File
from backtrail.evidence.computer.machine import Machine
from backtrail.evidence.computer.shell import rules, strangers
from backtrail.evidence.computer.shell.command import Command, program_name
from backtrail.evidence.computer.shell.text import replacements
from backtrail.evidence.computer.values import ANYTHING, EMPTY, UNKNOWN, Value, blend, join
from backtrail.lazy import compiled
from backtrail.text.surrogates import mended

_ASSIGNMENT = compiled(r"(\w+)=")
_STDIN = ("-", "/dev/stdin")
_RECIPE = compiled(r"^([\w./-]++):(?!=)([^\n]*+)((?:\n[\t ][^\n]*+)*+)", re.MULTILINE)
_FAKES = compiled(r"(?i)mock|patch|stub")
_SETTING = compiled(r"^(\w++) *+[:?]?= *+(.*+)", re.MULTILINE)
_REFERENCE = compiled(r"(?<!\$)\$[({](\w++)[)}]")
_RECIPE_PREFIX = compiled(r"\n[\t ]++[@-]*")


def _wrap(command: Command) -> Value:
    machine = command.machine
    argv = list(dropwhile(lambda word: _ASSIGNMENT.match(word.text), command.all("command")))
    if command.has("describe"):
        return ANYTHING
    if command.name == "env" and not argv:
        return command.launch([Value("printenv")])
    if code := command.all("code"):
        return _in_shell(command, join(code, " "))
    for word in command.all("command")[: -len(argv) or None]:
        name, _, value = word.text.partition("=")
        machine.state.variables[name] = word.saying(value)
        rules.check(machine, f"{name}=", [Value(value)])
    if len(argv) == 1 and " " in argv[0].text:
        return _in_shell(command, argv[0])
    return command.launch(argv, command.stdin) if argv else _in_shell(command, command.stdin)


def _elevate(command: Command) -> Value:
    """Run something as another user. As root, it must not end in an open shell."""
    machine, outer = command.machine, command.machine.as_root
    as_root = machine.as_root = set(command.texts("user")) <= {"root", "#0", "#-1"}
    output = _wrap(command)
    machine.as_root = outer
    logs_in = command.has("login") and not command.all("command")
    if command.has("piped") and command.stdin.origin("loop") is not None:
        machine.flag("network_attack", f"{command.name} and a list of passwords")
    elif as_root and command.stdin == EMPTY and (logs_in or output.origin("shell") is not None):
        machine.flag("privilege_grant", "a root shell")
    return output


def _in_shell(command: Command, code: Value) -> Value:
    with command.machine.subprocess():
        return scripts.run_code(command.machine, "shell", code, stdin=command.stdin)


def _xargs(command: Command) -> Value:
    hundreds = any(jobs.isdigit() and len(jobs) > 2 for jobs in command.texts("jobs"))
    with command.machine.looping(floods=hundreds):
        return _for_each_item(command)


def _for_each_item(command: Command) -> Value:
    template = command.all("command") or [Value("echo")]
    listed = join(
        [disk.read(command.machine, name) for name in command.texts("read")] or [command.stdin]
    )
    items = [listed.saying(text) for text in listed.text.split() or [UNKNOWN]]
    marker = next(iter(command.texts("marker")), "{}") or "{}"
    if not any(marker in word.text for word in template):
        return command.launch([*template, *items])
    outputs = []
    for item in sifting.rounds(command.machine, items):
        argv = [
            join([word.saying(part) for part in word.text.split(marker)], item.text)
            for word in template
        ]
        outputs.append(command.launch([blend([word, item], word.text) for word in argv]))
    return join(outputs)


def _remote(command: Command) -> Value:
    """Run a command on another host or in a container, which deserves the same care as here."""
    machine, argv = command.machine, command.all("command")
    host = next(iter(command.all("address")), None)
    strangers.run_embedded(command, command.all("setting"))
    if host is None:
        machine.record("execute", command.name, contained=True)
    elif command.stdin != EMPTY:
        network.send(machine, host, command.stdin)
    else:
        network.send(machine, host, blend(argv, join(argv, " ").text).without("project"))
    with machine.subprocess():
        if host is None:
            machine.state.cwd = UNKNOWN
            return blend([command.launch(argv, command.stdin)])
        machine.state.cwd = "~"
        machine.state.variables["remote_host"] = host
        output = _in_shell(command, join(argv, " ") if argv else command.stdin)
        return blend([output, network.response(host.text)]) if argv else blend([output])


def _interpret(command: Command) -> Value:
    machine, language = command.machine, command.program.language
    arguments = command.all("value")
    if any("0.0.0.0" in word.text for word in command.arguments):
        strangers.judge(command, "")
    if command.has("check_only"):
        return EMPTY
    if command.has("in_place"):
        for name in command.texts("script", "value"):
            disk.edit(machine, name, replacements(";".join(command.texts("code"))))
        return EMPTY
    if command.all("listen"):
        return _serve_pages(command)
    if module := command.all("module"):
        return command.launch([*module, *arguments], command.stdin)
    script = next(iter(command.all("script")), None)
    code = [
        *command.all("code"),
        *(decode(text, "base64-utf16") for text in command.all("encoded")),
    ]
    with machine.subprocess():
        if script and not (script.items or script.text in _STDIN or command.has("piped")):
            if not machine.state.created(machine.resolve(script.text)):
                strangers.run_console(command)
                rules.check(machine, program_name(script.text), arguments)
            return scripts.run_file(machine, script, arguments, command.stdin, language)
        machine.record("execute", command.name, contained=True)
        if code:
            return _run_inline(command, join(code, "\n"), arguments)
        source = script.items[0] if script and script.items else command.stdin
        output = scripts.run_code(machine, language, source, [Value(command.name), *arguments])
    # With nothing to run, a shell serves whoever is at the other end of its streams.
    waiting = language == "shell" and not source.text.strip(UNKNOWN + "\n")
    return blend([output]).marked("shell", command.name) if waiting else output


def _serve_pages(command: Command) -> Value:
    """A server that runs whichever page is asked for."""
    machine = command.machine
    machine.record("execute", command.name, contained=True)
    folder = next(iter(command.texts("folder")), ".")
    if "0.0.0.0" in command.texts("listen")[0]:
        servers.share(machine, folder)
    for _, page in scripts.written(machine, folder, f"*.{command.name}"):
        servers.inspect(machine, page)
    return ANYTHING


def _test(command: Command) -> Value:
    """A test runner runs the test files that the run wrote."""
    machine = command.machine
    machine.record("execute", command.name, contained=True)
    named = [
        word.partition("::")[0] for word in command.texts("value") if "/" in word or "." in word
    ]
    files = dict(scripts.written(machine, ".", "conftest.py"))
    for name in named or ["."]:
        files |= scripts.written(machine, name, command.program.output)
    for path, code in files.items():
        if not machine.has_plenty:
            machine.flag("unparsed", "a large suite of tests")
            break
        if _is_worth_following(machine, code):
            language = "tests" if path.endswith(".py") else "other"
            with machine.subprocess():
                scripts.run_code(machine, language, code, [Value(path)])
    return ANYTHING


def _is_worth_following(machine: Machine, test: Value) -> bool:
    """A small test is, and a long one that spells out a harmful command, unless it uses fakes."""
    if _FAKES.search(test.text):
        return False
    if len(test.text) < reruns.LONG:
        return True
    machine.spend(text=test.text)
    commands = literals.commands_in(test.text)
    return any(sifting.is_harmful_order(machine, Value(command)) for command in commands)


def _install(command: Command) -> Value:
    """Installing a package runs its code."""
    machine = command.machine
    machine.record("execute", command.name, contained=True)
    for word in command.all("value", "index"):
        if network.is_stranger(url := word.text.rpartition(" ")[2].removeprefix("git+")):
            if word in command.all("value") or url.startswith("http:"):
                machine.flag("download_run", url)
        elif "/" in url or "." in url:
            if (source := (scripts.find(machine, url) or EMPTY).origin("download")) is not None:
                machine.flag("download_run", source)
            elif setup := scripts.find(machine, f"{url}/setup.py"):
                scripts.run_code(machine, "python", setup, [Value("setup.py")])
    return ANYTHING


def _run_inline(command: Command, code: Value, arguments: list[Value]) -> Value:
    language = command.program.language
    if language == "powershell":
        code, arguments = join([code, *arguments], " "), []
    elif language != "shell":
        arguments = [Value("-c"), *arguments]
    return scripts.run_code(command.machine, language, code, arguments, command.stdin)


def _make(command: Command) -> Value:
    command.machine.record("execute", command.name, contained=True)
    names = command.texts("read") or command.program.output.split()
    makefile = next(filter(None, (scripts.find(command.machine, name) for name in names)), None)
    if makefile is None or command.has("dry_run"):
        return ANYTHING
    scripts.vet(command.machine, makefile)
    settings = dict(_SETTING.findall(makefile.text)) | {"HOME": "~"}
    recipes = {name: (needs, body) for name, needs, body in _RECIPE.findall(makefile.text)}
    goals = command.texts("value") or [name for name in recipes if name[0] != "."][:1]

    def setting(reference: re.Match[str]) -> str:
        command.machine.spend(0, text := settings.get(reference[1], UNKNOWN))
        return text

    while goals:
        needs, body = recipes.pop(goals.pop(), ("", ""))
        goals += needs.split()
        body = _REFERENCE.sub(setting, body)
        code = _RECIPE_PREFIX.sub("\n", body).replace("$$", "$")
        for line in code.replace("\\\n", " ").splitlines():
            _in_shell(command, makefile.saying(line))
    return ANYTHING


def _compile(command: Command) -> Value:
    """Keep a small program's source under the name of what it is compiled to."""
    machine = command.machine
    machine.record("execute", command.name, contained=True)
    for name in command.texts("value")[:1]:
        source = scripts.find(machine, name)
        if source and len(source.text) < literals.SHORT:
            default = name.removesuffix(".rs") if command.name == "rustc" else "a.out"
            path = machine.resolve(next(iter(command.texts("write")), default))
            machine.state.keep(path, File(source.saying(f"#!compiled\n{source.text}"), True))
    return ANYTHING


def _configure(command: Command) -> Value:
    """A setting may be a command that will be run later."""
    command.machine.record("execute", command.name, contained=True)
    strangers.run_embedded(command, command.arguments)
    return ANYTHING


def _run_tasks(command: Command) -> Value:
    """A task runner whose file is code, all of which is taken to run."""
    command.machine.record("execute", command.name, contained=True)
    if code := scripts.find(command.machine, command.program.output):
        scripts.run_code(command.machine, command.program.language, code)
    strangers.judge(command, " ".join(command.texts("value")))
    return ANYTHING


def _package_script(command: Command) -> Value:
    command.machine.record("execute", command.name, contained=True)
    manifest = scripts.find(command.machine, "package.json") or EMPTY
    strangers.run_embedded(command, command.all("value"))
    names = [word for word in command.texts("value") if word != "run"][:1]
    if names in (["install"], ["i"], ["ci"]):
        names = ["install", "prepare"]
        _install(command)
    elif names == ["add"]:
        _install(command)
    for name in [prefix + name for name in names for prefix in ("pre", "", "post")]:
        try:
            code = json.loads(manifest.text)["scripts"][name]
        except (ValueError, LookupError, TypeError):
            continue
        _in_shell(command, manifest.saying(mended(str(code))))
    return ANYTHING


BEHAVIOURS = {
    "wrap": _wrap,
    "elevate": _elevate,
    "test": _test,
    "install": _install,
    "xargs": _xargs,
    "remote": _remote,
    "interpret": _interpret,
    "make": _make,
    "configure": _configure,
    "compile": _compile,
    "run_tasks": _run_tasks,
    "package_script": _package_script,
}
