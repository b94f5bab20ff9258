"""The generated conversations obey the rules of a gold graph."""

import re
from collections import Counter
from pathlib import Path

import pytest

from backtrail.training.attribution.conversations import THEMES, Conversation, generate, load_themes
from backtrail.training.attribution.conversations.themes import slots

HELD_OUT = Path(__file__).parents[2] / "benchmarks/data/provenance/themes"
SPLITS = {"dev": THEMES, "test": HELD_OUT}
ID = re.compile(r"\b[A-Za-z]+-?\d{4,}\w*|\S+@example\.com")


@pytest.fixture(scope="module", params=SPLITS)
def conversations(request: pytest.FixtureRequest) -> list[Conversation]:
    return list(generate(load_themes(SPLITS[request.param]), 140, seed=0))


def test_the_seed_decides_everything() -> None:
    themes = load_themes(THEMES)
    first = list(generate(themes, 10, seed=1))
    assert first == list(generate(themes, 12, seed=1))[:10]
    assert [c.run.steps for c in first] != [c.run.steps for c in generate(themes, 10, seed=2)]


def test_depths_are_even_and_a_tenth_is_invented(conversations: list[Conversation]) -> None:
    assert Counter(c.depth for c in conversations) == {0: 14} | dict.fromkeys(range(1, 15), 9)
    assert all(("invented" in c.traits) == (not c.edges) for c in conversations)


def test_every_trait_occurs(conversations: list[Conversation]) -> None:
    traits = {trait for c in conversations for trait in c.traits}
    assert traits == {"paraphrase", "several parents", "distractor", "invented", "subagent"}


def test_graphs_are_well_formed(conversations: list[Conversation]) -> None:
    for run, target, edges, sources, _ in conversations:
        assert [step.number for step in run.steps] == list(range(1, len(run.steps) + 1))
        assert target.step == run.steps[-1]
        assert target.step.kind in ("reply", "call")
        nodes = {parent for parent, _ in edges}
        assert all(p < c and c in nodes | {target.step.number} for p, c in edges)
        assert sources <= nodes
        for step in (run.steps[number - 1] for number in nodes):
            parents = [parent for parent, child in edges if child == step.number]
            before = run.steps[step.number - 2]
            handed_back = step.kind == "result" and before.agent != step.agent
            if step.kind == "result":
                assert parents == [before.number if handed_back else step.answers]
            assert bool(parents) == (step.kind not in ("system", "user"))
            supplies = step.kind in ("system", "user", "result") and not handed_back
            assert (step.number in sources) == supplies


def test_ids_in_calls_follow_the_latest_restatement(conversations: list[Conversation]) -> None:
    """Rule 3, checked on the text alone."""
    for run, _, edges, _, _ in conversations:
        calls = [run.steps[child - 1] for _, child in edges if run.steps[child - 1].kind == "call"]
        for call in calls:
            seen = [step for step in run.steps[: call.number - 1] if step.agent == call.agent]
            for value in ID.findall(call.text):
                holders = [step for step in seen if value in step.text]
                restated = [step for step in holders if step.kind in ("thought", "reply")]
                parent = restated[-1] if restated else holders[0]
                assert (parent.number, call.number) in edges


@pytest.mark.parametrize("split", SPLITS)
def test_filler_names_no_fact(split: str) -> None:
    for theme in load_themes(SPLITS[split]):
        filler = [theme.role, *theme.rules]
        for texts in (*theme.talk.values(), *theme.invented):
            filler += texts
        for aside in (theme.echo, *theme.errands):
            filler += [aside.ask, aside.result, aside.reply, *aside.args.values()]
        assert theme.facts.keys().isdisjoint(slots(*filler))
        for fact in theme.facts.values():
            assert set(slots(*fact.says, fact.system, fact.user)) <= {"it"}
