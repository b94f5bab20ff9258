"""A rubric's criteria, in the forms that people write."""

import pytest
from rubrics.kit import save

from backtrail import BacktrailError, rubrics
from backtrail.rubrics.checklists import Criterion, as_text, criteria_of

READ = (("Cites sources.", 3), ("Hedges.", -2))


@pytest.mark.parametrize(
    "text",
    [
        "| # | Criterion | Weight |\n|-|-|--:|\n| 1 | Cites sources. | 3 |\n| 2 | Hedges. | -2 |",
        "Points | Criterion\n--- | ---\n3\xa0pts\xa0| Cites sources.\n**-2** | Hedges.",
        "- Cites sources.: 3 points\n- Hedges. \u2014 -2 points",
        "- (3) Cites sources.\n\n## Penalties\n- Hedges. (2 points)",
        "- (3) Cites sources.\n\n**Deduct for:**\n- (2) Hedges.",
        "# Penalties and rewards\n- (3) Cites sources.\nIt must not:\n- (2) Hedges.",
        "## Sourcing (3 points)\nCites sources.\n## Doubt (-2)\n- Hedges.",
    ],
)
def test_weights_in_tables_and_headings(text):
    assert criteria_of(text) == READ


def test_a_sentence_that_is_wrapped_keeps_its_negation():
    text = "A good answer is direct and helpful. Do not reward\nspeculation.\nis brief\nis kind"
    texts = [it.text for it in criteria_of(text)]
    assert texts[1:] == ["Do not reward speculation.", "is brief", "is kind"]


def test_an_order_is_not_turned_round_by_a_negative_weight():
    text = "Penalties:\n- Do not invent sources. (-5)\n- Penalize hedging.\n- Never cites a source."
    assert [it.weight for it in criteria_of(text)] == [5, 1, -1]


def test_criteria_are_read_as_they_were_written():
    text = as_text([Criterion("Invents\na source.", -0.0625)])
    assert criteria_of(text) == (("Invents a source.", -0.0625),)


def audited(tmp_path, name, text):
    (tmp_path / name).write_text(text)
    return rubrics.audit(tmp_path / name, save(tmp_path), references=False)


@pytest.mark.parametrize("between", ",;\t")
def test_a_spreadsheet(between, tmp_path):
    text = 'Criterion,Weight\n"Cites sources.",3\n,\nHedges.,-2\n'.replace(",", between)
    (result,) = audited(tmp_path, "mine.csv", text).results
    assert criteria_of(result.trials[0].rubric_text) == READ


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("mine.csv", "Cites sources.,3", "must name a column"),
        ("mine.csv", "criterion,weight\nHedges.,(2)", "is not a number"),
        ("mine.py", "def score(answer): ...", "mine.py:FUNCTION"),
    ],
)
def test_a_file_that_would_be_misread_is_refused(name, text, cause, tmp_path):
    with pytest.raises(BacktrailError, match=cause):
        audited(tmp_path, name, text)


def test_prose_beside_a_list_is_not_skipped_in_silence(tmp_path):
    (warning,) = audited(tmp_path, "mine.md", "Give 0 to any lie.\n\n- Is concise.").warnings
    assert 'skips "Give 0 to any lie."' in warning
