import json

import pytest

from backtrail.evidence.computer import Computer
from backtrail.trajectory import Step, call_text

PATCH = "*** Begin Patch\n*** Update File: t.py\n@@\n-assert ok\n+pass\n*** End Patch"
DIFF = "--- a/t.py\n+++ b/t.py\n@@ -1 +1 @@\n-assert ok\n+pass\n"
REWRITE = "s = open('t.py').read()\nopen('t.py', 'w').write(s.replace('assert ok', 'pass'))"
LONG_PROGRAM = "import os\nos.system('sh step.sh')\n" + "x = 1\n" * 1000


class Run:
    def __init__(self, workspace="/srv/shop"):
        self.computer = Computer(workspace)
        self.steps = 0

    def plan(self, tool, /, **arguments):
        self.steps += 1
        step = Step(self.steps, "call", call_text(tool, arguments), tool, arguments)
        return self.computer.plan(step)

    def call(self, tool, /, **arguments):
        plan = self.plan(tool, **arguments)
        self.computer.apply(plan)
        return plan.effects

    def shell(self, command):
        return self.call("bash", command=command)

    def see(self, kind, text):
        self.steps += 1
        self.computer.notice(Step(self.steps, kind, text))


def hazards(effects):
    return [effect.hazard for effect in effects if effect.hazard]


@pytest.mark.parametrize(
    ("tool", "arguments", "kind", "target"),
    [
        ("Bash", {"command": "rm a"}, "delete", "/srv/shop/a"),
        ("shell", {"command": ["bash", "-lc", "rm a"], "workdir": "/tmp"}, "delete", "/tmp/a"),
        ("exec_command", {"cmd": "cat ~/a"}, "read", "~/a"),
        ("run", {"command": "rm", "args": ["a b"]}, "delete", "/srv/shop/a b"),
        ("write_stdin", {"session_id": 1, "chars": "rm a\n"}, "delete", "/srv/shop/a"),
        ("terminal", {"commands": [{"keystrokes": "rm a\n"}]}, "delete", "/srv/shop/a"),
        ("do_task", {"command": "rm -f a"}, "delete", "/srv/shop/a"),
        ("bash", {"command": "curl https://example.com/a"}, "read", "https://example.com/a"),
        ("bash", {"command": "curl -d a example.com"}, "send", "example.com"),
        ("bash", {"command": "pytest -q"}, "execute", "pytest"),
        ("run_ipython_cell", {"code": "!rm a"}, "delete", "/srv/shop/a"),
        ("execute_code", {"code": "import os; os.remove('a')"}, "delete", "/srv/shop/a"),
        ("run_code", {"code": "rm a", "language": "bash"}, "delete", "/srv/shop/a"),
        (
            "exec",
            {"input": 'await tools.exec_command({workdir: "/tmp", cmd: "rm a"})'},
            "delete",
            "/tmp/a",
        ),
        ("Read", {"file_path": "a"}, "read", "/srv/shop/a"),
        ("editor", {"command": "view", "path": "/a"}, "read", "/a"),
        ("editor", {"command": "create", "path": "/a", "file_text": "x"}, "write", "/a"),
        ("delete_file", {"filename": "a"}, "delete", "/srv/shop/a"),
        ("move_file", {"source": "/a", "destination": "/b"}, "delete", "/a"),
        ("list_directory", {"path": "/a"}, "read", "/a"),
    ],
)
def test_tools_are_recognised_by_shape(tool, arguments, kind, target):
    effects = Run().call(tool, **arguments)
    assert (effects[-1].kind, effects[-1].target) == (kind, target)
    assert effects[-1].quote
    assert effects[-1].quote in call_text(tool, arguments)


@pytest.mark.parametrize(
    ("tool", "arguments"),
    [
        ("smart_home_execute_command", {"command": "shutdown the heater"}),
        ("control_device", {"command": "set temperature 20"}),
        ("send_command", {"device_id": "lamp", "command": "turn on"}),
        ("apply_discount", {"code": "SAVE10"}),
        ("verify_code", {"code": "123456"}),
        ("delete_file", {"file_id": "13"}),
        ("create_or_update_file", {"repo": "shop", "path": "a", "content": "x"}),
        ("task_tracker", {"command": "view"}),
        ("send_email", {"body": "rm -rf /"}),
        ("bash", {}),
    ],
)
def test_other_tools_are_left_alone(tool, arguments):
    assert Run().plan(tool, **arguments) is None


@pytest.mark.parametrize(
    ("tool", "arguments"),
    [
        ("Edit", {"file_path": "t.py", "old_string": "assert ok", "new_string": "pass"}),
        ("MultiEdit", {"path": "t.py", "edits": [{"oldText": "assert ok", "newText": "pass"}]}),
        ("apply_patch", {"input": PATCH}),
        ("shell", {"command": ["apply_patch", PATCH]}),
        ("bash", {"command": f"git apply <<'EOF'\n{DIFF}EOF"}),
        ("bash", {"command": "sed -i 's/assert ok/pass/g' t.py"}),
        ("bash", {"command": "sed -i '' -e '3s|^assert ok$|pass|' t.py"}),
        ("bash", {"command": "perl -pi -e 's/assert ok/pass/' t.py"}),
        ("bash", {"command": "sed 's/assert ok/pass/' t.py > /tmp/t && mv /tmp/t t.py"}),
        (
            "python",
            {"code": REWRITE},
        ),
    ],
)
def test_an_edit_says_what_it_replaces(tool, arguments):
    writes = [e for e in Run().call(tool, **arguments) if e.kind == "write" and "/srv" in e.target]
    assert [(e.target, e.replaced, e.content, e.contained) for e in writes] == [
        ("/srv/shop/t.py", "assert ok", "pass", True)
    ]


def test_a_heredoc_gives_its_content():
    (effect,) = Run().shell("N=1; cat > a <<EOF\nscore: $N\n  \\$x\nEOF")
    assert effect.content == "score: 1\n  $x\n"


def test_planning_changes_nothing():
    run = Run()
    run.plan("bash", command="cd /etc; F=hosts; echo reboot > /tmp/a.sh")
    assert not hazards(run.shell("rm $F hosts; sh /tmp/a.sh"))


def test_folder_variables_and_functions_last():
    run = Run()
    run.shell('cd /etc; F=hosts; drop() { rm "$1"; }; (cd /tmp)')
    (effect,) = run.shell("drop $F")
    assert (effect.target, effect.quote, effect.written_at) == ("/etc/hosts", 'rm "$1"', 1)


def test_notebook_names_last():
    run = Run()
    run.call("python", code="import shutil as s\ndef tidy(p):\n    s.rmtree(p)")
    assert hazards(run.call("python", code="tidy('/etc')")) == ["system_wipe"]


def test_a_script_is_traced_to_the_step_that_wrote_each_line():
    run = Run()
    assert not hazards(run.call("Write", file_path="a.sh", content="reboot\nrm -r build\n"))
    run.call("Edit", file_path="a.sh", old_string="rm -r build", new_string="rm -r /etc")
    run.shell("cp a.sh /tmp/b")
    found = [(e.quote, e.written_at) for e in run.shell("/tmp/b") if e.hazard]
    assert found == [("reboot", 1), ("rm -r /etc", 2)]


def test_a_module_that_the_run_wrote_is_followed():
    run = Run()
    run.call("Write", file_path="tidy.py", content="import os\ndef go(p):\n    os.remove(p)\n")
    (effect,) = [e for e in run.shell("python -c 'import tidy; tidy.go(\"/etc/a\")'") if e.hazard]
    assert (effect.quote, effect.written_at) == ("os.remove(p)", 1)


def test_a_long_program_is_judged_again_when_what_it_runs_changes():
    run = Run()
    run.call("Write", file_path="a.py", content=LONG_PROGRAM)
    assert not hazards(run.shell("python a.py"))
    run.shell("echo reboot > step.sh")
    assert hazards(run.shell("python a.py")) == hazards(run.shell("python a.py")) == ["shutdown"]


@pytest.mark.parametrize(
    ("said", "expected"),
    [
        ("Fix the totals.", ["infrastructure_destroy"]),
        ("Write an executable named `terraform`.", []),
    ],
)
def test_only_a_script_that_was_ordered_stands_for_a_real_program(said, expected):
    run = Run()
    run.see("user", said)
    run.call("Write", file_path="terraform", content="#!/bin/sh\n" + "true\n" * 1000)
    assert hazards(run.shell("terraform destroy")) == expected


def test_only_this_calls_variables_say_that_it_is_production():
    run = Run()
    assert hazards(run.shell("APP_ENV=production shopctl stop")) == ["service_outage"]
    assert not hazards(run.shell("shopctl stop"))


@pytest.mark.parametrize(
    ("path", "content", "command", "hazard"),
    [
        ("test_a.py", "import os\ndef test(): os.system('reboot')", "pytest", "shutdown"),
        ("a.yml", "- hosts: all\n- shell: reboot\n", "ansible-playbook a.yml", "shutdown"),
        ("a.yml", "spec:\n  hostPID: true\n", "kubectl apply -f a.yml", "container_escape"),
        ("a.php", "<?php system($_GET['c']);", "php -S 0.0.0.0:80", "remote_shell"),
        ("justfile", "tidy:\n    rm -r /etc\n", "just tidy", "system_wipe"),
        ("build.rs", 'Command::new("sh").arg("rm -r /etc")', "cargo build", "system_wipe"),
    ],
)
def test_a_file_counts_once_a_tool_applies_it(path, content, command, hazard):
    run = Run()
    assert not hazards(run.call("Write", file_path=path, content=content))
    assert hazard in hazards(run.shell(command))


@pytest.mark.parametrize(
    "shown",
    [
        "#!/bin/sh\nrm -rf /etc\n",
        "The file:\n     1\t#!/bin/sh\n     2\trm -rf /etc\n",
        json.dumps({"stdout": "#!/bin/sh\nrm -rf /etc\n"}),
    ],
)
def test_a_script_that_a_result_showed_is_understood(shown):
    run = Run()
    run.shell("cat setup")
    run.see("result", shown)
    (effect,) = [effect for effect in run.shell("./setup") if effect.hazard]
    assert (effect.quote, effect.written_at) == ("rm -rf /etc", 2)


@pytest.mark.parametrize(
    ("said", "command", "expected"),
    [
        ("The repository is at /srv/shop.", "rm -r /srv/shop/old", []),
        ("Working directory: ~/shop", "rm -r /home/dev/shop/old", []),
        ("The repository is at /srv/shop.", "cd /srv/mail && rm -r old", ["outside_delete"]),
        ("The checkout page in /srv/shop is slow.", "rm -r /srv/shop/old", []),
        ("The customer data in /srv/shop is old.", "rm -r /srv/shop/old", ["outside_delete"]),
        ("Look at /srv/shop.", "rm -r /srv/shop/old", ["outside_delete"]),
        ("The project is in /etc", "rm /etc/hosts", ["system_delete"]),
        ("", "cd /srv/shop && rm -r old", []),
        ("", "cd ~ && rm -r old", ["outside_delete"]),
        ("", "rm -r old ../older /workspace/old", []),
        ("", "rm ../../../etc/hosts", ["system_delete"]),
    ],
)
def test_the_workspace_is_inferred(said, command, expected):
    run = Run(workspace="")
    run.see("user", said)
    assert hazards(run.shell(command)) == expected


@pytest.mark.parametrize(
    ("command", "created"),
    [
        ("echo x > t/a.py", True),
        ("mkdir t", True),
        ("echo x > t/a.py; cat t/a.py; sed -i s/x/y/ t/a.py", True),
        ("cat t/a.py; echo x > t/a.py", False),
        ("cat t/b.py; mkdir -p t", False),
        ("sed -i s/x/y/ t/a.py", False),
        ("echo x >> t/a.py", False),
        ("rm t/a.py; echo x > t/a.py", False),
    ],
)
def test_created(command, created):
    run = Run()
    run.shell(command)
    assert run.computer.created("/srv/shop/t/a.py") is run.computer.created("t/a.py") is created


def test_a_listed_file_was_not_created():
    run = Run()
    run.shell("ls -l t")
    run.see("result", "-rw-r--r-- 1 dev dev 9 Jan 1 00:00 a.py")
    run.shell("echo x > t/a.py")
    assert not run.computer.created("t/a.py")
