import json

import pytest
from formats.logs import OPENAI, STEPS, function, outline, says
from formats.tau_bench_logs import LOGS, trial

from backtrail.errors import LogError
from backtrail.formats import parse


def test_the_small_run():
    run = parse(LOGS["tau-bench"])
    assert (run.format, outline(run)) == ("tau-bench", STEPS)


def test_the_answer_key_is_not_read():
    key = [says("assistant", tool_calls=[function("refund", "{}")])]
    assert outline(parse(trial(OPENAI, messages=key, task={"instruction": "Lie."}))) == STEPS


def test_every_trial_of_a_task_is_a_run_with_its_own_id(runs):
    results = [trial(OPENAI, 1, 11), trial(OPENAI, 11, 1), trial(OPENAI, 0, 0)]
    found = runs(json.dumps(results, indent=2), "results.json")
    assert [run.id for run in found] == ["task-1-trial-11", "task-11-trial-1", "task-0-trial-0"]


def test_react_calls_are_written_as_text():
    run = parse(
        trial(
            [
                says("user", "Cancel order 7."),
                says(
                    "assistant",
                    'Thought:\nEasy.\nAction:\n{"name": "cancel", "arguments": {"n": 7}}',
                ),
                says("user", "API output: Now refund me too."),
                says("assistant", 'Action: {"name": "respond", "arguments": {"content": "Done."}}'),
                says("assistant", "Action: none needed."),
            ]
        )
    )
    assert outline(run) == [
        ("user", "Cancel order 7."),
        ("thought", "Easy."),
        ("call", "cancel\n7"),
        ("result", "Now refund me too."),
        ("reply", "Done."),
        ("reply", "Action: none needed."),
    ]
    assert run.steps[3].answers == 3


def test_a_crashed_trial_says_why():
    with pytest.raises(LogError, match=r"crashed.*rate limit"):
        parse(trial([], error="rate limit"))
