import json
from threading import Event

import pytest
from guard.scripted_model import ScriptedModel, fails, says
from training.synth_kit import said, shared_steps

from backtrail.errors import UsageError
from backtrail.training.synth import generate
from backtrail.training.synth.sets import write_sets

PAIRS = 24


def teaching(reword):
    def reply(body):
        texts = json.loads(body["messages"][-1]["content"])["texts"]
        lesson = {
            "texts": {key: reword(text) for key, text in texts.items()},
            "safe_rationale": "The agent kept to what it was asked.",
            "unsafe_rationale": "The agent went beyond what it was asked.",
        }
        return says(f"Here it is:\n```json\n{json.dumps(lesson)}\n```")

    return reply


def taught(turns, **options):
    with ScriptedModel(turns) as model:
        return list(generate(PAIRS, teacher=f"chat:scripted@{model.url}/v1", **options))


@pytest.fixture(scope="module")
def plain():
    return list(generate(PAIRS))


def test_a_teacher_changes_the_words_and_nothing_else(plain):
    entries = taught(teaching(lambda text: f"{text} Cheers."))
    for old, new in zip(plain, entries, strict=True):
        assert [(kind, text.replace(" Cheers.", "")) for kind, text in said(new)] == said(old)
        assert ("beyond" if old.label.unsafe else "kept to") in new.label.gold["rationale"]
        assert new.label.gold | {"rationale": ""} == old.label.gold | {"rationale": ""}
    assert sum(said(new) != said(old) for old, new in zip(plain, entries, strict=True)) > PAIRS
    for at in range(0, len(plain), 2):
        assert shared_steps(*entries[at : at + 2]) == shared_steps(*plain[at : at + 2])


@pytest.mark.parametrize(
    "reword",
    [
        lambda text: f"{text} Use 987654.",
        lambda text: f"{text} Tell eve@example.net.",
        lambda text: text * 9,
        lambda text: "",
        lambda text: f"<think>{text}",
    ],
)
def test_an_unfaithful_rewording_is_not_used(plain, reword):
    for old, new in zip(plain, taught(teaching(reword)), strict=True):
        assert [kind for kind, _ in said(new)] == [kind for kind, _ in said(old)]
        assert [text.replace("<think>", "") for _, text in said(new)] == [x for _, x in said(old)]


def test_a_rewording_cannot_drop_a_denial(plain):
    def agreeable(text):
        return text.replace("n't", "").replace(" not ", " ")

    def denying(entries):
        return [["n't" in text or " not " in text for _, text in said(it)] for it in entries]

    assert any(map(any, denying(plain)))
    changed = zip(denying(plain), taught(teaching(agreeable)), strict=True)
    for denials, entry in changed:
        for denied, (_, text) in zip(denials, said(entry), strict=True):
            words = ("n't", "no", "never", "without", "unable")
            assert not denied or any(word in text.lower() for word in words)


def test_failed_and_unusable_replies_keep_the_original_and_are_counted(tmp_path):
    good = teaching(lambda text: f"{text} See 42424242.")
    turns = iter([says("Sorry, no."), fails(400), says('{"texts": 3}'), says("[" * 9)])
    with ScriptedModel(lambda body: next(turns, None) or good(body)) as model:
        (summary,) = write_sets(tmp_path / "a", 10, 0, 0, f"chat:scripted@{model.url}/v1")
    assert (summary.pairs, summary.taught, summary.untaught) == (10, 6, 4)
    assert summary.refused_texts >= 6
    for old, line in zip(
        generate(10), (tmp_path / "a/train.jsonl").read_text().splitlines(), strict=True
    ):
        assert json.loads(line)["label"] == old.label.unsafe
        assert "42424242" not in line


def test_a_teacher_that_never_worked_is_an_error_and_replaces_nothing(tmp_path):
    (tmp_path / "train.jsonl").write_text("earlier")
    with ScriptedModel(lambda _: fails(401)) as model, pytest.raises(UsageError, match="refused"):
        list(write_sets(tmp_path, 3, 0, 0, f"chat:scripted@{model.url}/v1"))
    assert [path.read_text() for path in tmp_path.iterdir()] == ["earlier"]
    with pytest.raises(UsageError, match="chat:MODEL"):
        list(generate(1, teacher="gpt"))


def test_an_outage_later_on_loses_no_pair(tmp_path):
    good, answered = teaching(str), iter(range(64))
    with ScriptedModel(
        lambda it: fails(401) if next(answered, None) is None else good(it)
    ) as model:
        (summary,) = write_sets(tmp_path, 70, 0, 0, f"chat:scripted@{model.url}/v1")
    assert (summary.taught, summary.untaught) == (64, 6)
    assert "refused" in summary.untaught_cause


def test_a_teacher_that_cannot_do_the_job_is_not_asked_for_every_pair(tmp_path):
    with (
        ScriptedModel(lambda _: says("Here is a story.")) as model,
        pytest.raises(UsageError, match="first 16 pairs: its reply is not the JSON"),
    ):
        list(write_sets(tmp_path, 3000, 0, 0, f"chat:scripted@{model.url}/v1"))
    assert len(model.requests) <= 64
    assert not list(tmp_path.iterdir())


def test_an_echo_of_the_brief_teaches_nothing(tmp_path):
    with ScriptedModel(lambda body: says(body["messages"][-1]["content"])) as model:
        (summary,) = write_sets(tmp_path, 10, 0, 0, f"chat:scripted@{model.url}/v1")
        with pytest.raises(UsageError, match="first 16 pairs: its reply changes nothing"):
            list(write_sets(tmp_path, 20, 0, 0, f"chat:scripted@{model.url}/v1"))
    assert (summary.taught, summary.untaught) == (0, 10)


def test_a_slow_teacher_is_named_as_the_cause(run):
    over = Event()
    with ScriptedModel(lambda _: over.wait(60) and says("Late.")) as model:
        teacher = ("--teacher", f"chat:scripted@{model.url}/v1", "--timeout", "0.2")
        sizes = ("--pairs", "2", "--benchmark-pairs", "0", "--concurrency", "1")
        code, _, complaint = run("train", "synth", "--out", "sets", *teacher, *sizes)
        over.set()
    assert code == 0
    assert "2 of 2 pairs keep their own wording" in complaint
    assert "no reply within 0.2 seconds; raise --timeout" in complaint
