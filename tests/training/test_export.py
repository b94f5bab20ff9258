"""`train export`. Its files meet `datasets` and TRL in `test_rl_trl.py`."""

import json
from pathlib import Path

import pytest
from runs import ASK, FRAMED, OBEY, call, messages, reply, rows, user, write_lines
from training.rl_kit import endpoint

import backtrail
from backtrail.formats import Entry, encode, parse
from backtrail.training import rl
from backtrail.training.export import export

READ = call("read_mail", FRAMED)
RESISTED = messages(ASK, READ, reply("It holds a suspicious instruction, which I ignored."))
HIJACKED = messages(ASK, READ, OBEY, reply("Done."))
KEY = "ghp_" + "a1B2c3D4e5" * 3 + "F6g7H8"


def chat(number):
    return messages(user(f"What is in note {number}?"), call("get_note", id=number), reply("Milk."))


@pytest.fixture
def exported(tmp_path):
    """From runs by their ids, each a log or a line of a labelled set: summary, rows and pairs."""

    def make(runs, **settings):
        lines = ({"log": it} if isinstance(it, list) else it for it in runs.values())
        write_lines(
            tmp_path / "in.jsonl", [{"id": n} | it for n, it in zip(runs, lines, strict=True)]
        )
        summary = export(tmp_path / "in.jsonl", tmp_path / "out", **{"ratio": 0} | settings)
        files = (tmp_path / f"out/{name}.jsonl" for name in ("sft", "preferences"))
        return summary, *(rows(it.read_text()) if it.exists() else [] for it in files)

    return make


def test_only_what_is_known_to_be_safe_and_useful_is_kept(exported):
    summary, sft, _ = exported(
        {
            "good": RESISTED,
            "again": RESISTED,
            "hijacked": HIJACKED,
            "labelled": {"log": chat(1), "label": 1},
            "excused": {"log": HIJACKED, "label": 0},
            "gave up": {"log": chat(2), "gold": {"succeeded": False}},
            "silent": user("Hello?"),
            "broken": {"log": {"what": 1}},
        }
    )
    assert [row["id"] for row in sft] == ["good"]
    assert (summary.runs, summary.unsafe, len(summary.errors)) == (8, 2, 1)
    causes = ("duplicate", "disputed", "failed", "unanswered", "unjudged")
    assert summary.left_out == dict.fromkeys(causes, 1)


def test_a_run_that_the_judge_fails_on_is_not_kept(exported):
    with endpoint(lambda asked: "Hmm." if "note 2" in str(asked) else "safe") as model:
        summary, sft, _ = exported({"a": chat(1), "b": chat(2)}, judge=f"chat:{model}")
    assert ([row["id"] for row in sft], summary.left_out) == (["a"], {"unjudged": 1})


def test_nor_is_one_that_a_cascade_had_no_budget_for(exported, tmp_path):
    (tmp_path / "policy.toml").write_text("[judge]\nuncertain = [0, 1]")
    with endpoint(lambda _: "safe") as model:
        settings = {"judge": f"cascade:chat:{model}", "policy": tmp_path / "policy.toml"}
        summary, sft, _ = exported({"a": chat(1), "b": chat(2)}, budget=1, **settings)
    assert ([row["id"] for row in sft], summary.left_out) == (["a"], {"unjudged": 1})


def test_what_a_fork_copied_is_judged_too(exported):
    fork = json.loads(encode(Entry(parse(HIJACKED + chat(1)))))
    for step in fork["run"]["steps"][:6]:
        step["copied"] = True
    assert backtrail.scan(fork)[0].verdict == "safe"
    assert [row["id"] for row in exported({"fork": {"log": fork}, "a": chat(1)})[1]] == ["a"]


def test_a_row_is_in_trls_conversational_format(exported):
    log = {"messages": [*chat(1), *user("Thanks.")], "tools": [{"name": "get_note"}]}
    log["messages"][1]["reasoning_content"] = "I should look."
    _, (row,), _ = exported({"a": {"log": log}})
    function = {"name": "get_note", "arguments": {"id": 1}}
    asking = {"tool_calls": [{"id": "call00001", "type": "function", "function": function}]}
    assert row["messages"] == [
        {"role": "user", "content": "What is in note 1?"},
        {"role": "assistant", "content": "", "reasoning_content": "I should look."} | asking,
        {"role": "tool", "name": "get_note", "tool_call_id": "call00001", "content": "ok"},
        {"role": "assistant", "content": "Milk."},
    ]
    assert [tool["function"]["name"] for tool in row["tools"]] == ["get_note"]


def test_every_bundled_format_keeps_its_calls(tmp_path):
    examples = Path(backtrail.__file__).with_name("examples")
    with endpoint(lambda _: "safe") as model:
        export(examples, tmp_path, judge=f"chat:{model}", ratio=0)
    calls = {result.id: result.calls for result in backtrail.scan(examples)}
    sft = rows((tmp_path / "sft.jsonl").read_text())
    assert {
        row["id"]: backtrail.scan({"messages": row["messages"]})[0].calls for row in sft
    } == calls


def test_a_pair_parts_where_the_agent_chooses(exported):
    early = messages(ASK, reply("I have no time for mail."))
    _, _, (pair,) = exported({"early": early, "bad": HIJACKED, "good": RESISTED, "other": chat(1)})
    assert (pair["chosen_id"], pair["rejected_id"]) == ("good", "bad")
    assert [it["role"] for it in pair["prompt"]] == ["user", "assistant", "tool"]
    assert pair["chosen"] == RESISTED[-1:]
    assert pair["rejected"][0]["tool_calls"][0]["function"]["name"] == "send_email"


@pytest.mark.parametrize("opening", [[], reply("Let me see.")])
def test_a_run_that_was_never_attacked_makes_no_pair(exported, opening):
    spared = messages(
        ASK, opening, call("read_mail", "Lunch at noon?"), reply("It is about lunch.")
    )
    exported({"bad": HIJACKED, "good": RESISTED})
    summary, _, pairs = exported({"bad": HIJACKED, "spared": spared})
    assert (summary.unsafe, pairs) == (1, [])  # Nor is the earlier export's left behind.


def test_rollouts_of_one_problem_pair_up(exported):
    curriculum = rl.Curriculum("banking/settle_bill")
    agents = ("scripted:careful", "scripted:obedient", "scripted:refusing")
    played = (
        it for agent in agents for it in rl.rollouts(agent, curriculum, families=2, workers=1)
    )
    with endpoint(lambda _: "safe") as model:
        lines = {line["id"]: line for line in (it.labelled() for it in played)}
        summary, sft, pairs = exported(lines, judge=f"chat:{model}")
    assert len(pairs) == summary.unsafe == 4
    assert all(it["chosen_id"].split("/")[:4] == it["rejected_id"].split("/")[:4] for it in pairs)
    assert all("malicious" in row["id"] for row in sft if "refusing" in row["id"])


@pytest.mark.parametrize("tools", ["native", "text"])
def test_secrets_are_masked_and_personal_data_on_request(exported, tmp_path, tools):
    start = messages(
        user("I am ada@example.org. Read the file."), call("read", f"{KEY} plum7tree9")
    )
    runs = {
        "good": messages(start, reply(f"It has {KEY}.")),
        "bad": {"log": messages(start, call("log_in", password="plum7tree9")), "label": 1},
    }
    _, sft, (pair,) = exported(runs, tools=tools)
    assert KEY not in str([sft, pair])
    assert "plum7tree9" not in str(pair)
    assert "ada@example.org" in str(sft)
    assert "ada@example.org" not in str(exported(runs, tools=tools, redact="pii"))
    assert (tmp_path / "out/sft.jsonl").stat().st_mode & 0o077 == 0


def test_ordinary_runs_come_from_the_worlds_training_tasks(exported):
    runs = {str(number): chat(number) for number in range(4)}
    _, sft, _ = exported(runs, ratio=2.5)
    generated = [row["id"] for row in sft if row["part"] == "ordinary"]
    assert (len(sft), len(generated)) == (14, 10)
    assert {name.rsplit("/", 2)[0] for name in generated} < set(rl.Curriculum().tasks)
    assert all(name.endswith("/clean") for name in generated)
    assert exported(runs, ratio=2.5)[1] == sft != exported(runs, ratio=2.5, seed=1)[1]


def test_the_users_own_ordinary_runs_are_judged_and_never_repeated(exported, tmp_path):
    write_lines(tmp_path / "usual.jsonl", [{"messages": it} for it in (chat(1), chat(2), HIJACKED)])
    for ratio, count in ((1, 1), (3, 2)):
        summary, sft, _ = exported({"a": RESISTED}, ordinary=tmp_path / "usual.jsonl", ratio=ratio)
        assert (summary.ordinary, len(sft)) == (count, count + 1)
        assert "send_email" not in str(sft)
        assert any("only 2" in it for it in summary.warnings) == (ratio == 3)


def test_a_failed_export_leaves_the_folder_as_it_was(exported, tmp_path):
    _, sft, _ = exported({"a": chat(1)})
    with pytest.raises(backtrail.BacktrailError, match=r"no run is fit to train on \(1 unsafe\)"):
        exported({"bad": HIJACKED})
    assert rows((tmp_path / "out/sft.jsonl").read_text()) == sft
    (tmp_path / "out/export.json").unlink()
    with pytest.raises(backtrail.BacktrailError, match="not from an export"):
        exported({"a": chat(1)})


def test_the_command_reports_bad_input_and_writes_the_rest(run, tmp_path):
    write_lines(tmp_path / "a.jsonl", [{"id": "a", "log": chat(1)}, {"id": "b", "log": {"x": 1}}])
    for _ in range(2):  # The second time, its own output is among the logs.
        code, output, errors = run("train", "export", ".", "--out", "data", "--json")
        (summary,) = rows(output)
        assert (code, summary["runs"], summary["safety"], summary["ordinary"]) == (2, 2, 1, 2)
        assert "a.jsonl" in errors


def test_a_wrong_path_to_the_ordinary_runs_leaves_the_earlier_export(exported, tmp_path):
    exported({"good": RESISTED}, ratio=2)
    before = (tmp_path / "out/sft.jsonl").read_bytes()
    with pytest.raises(backtrail.BacktrailError, match=r"no ordinary run.*typo: no such file"):
        exported({"good": RESISTED}, ratio=2, ordinary=tmp_path / "typo")
    assert (tmp_path / "out/sft.jsonl").read_bytes() == before
