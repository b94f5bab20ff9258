"""A circuit's page, and the heat map on a transcript, in a browser."""

import pytest
from circuits.planted import lamp_run, planted, safe_reference, save_task
from msgspec.structs import replace
from runs import write_lines

from backtrail import circuits, formats
from backtrail.report.circuits import write_page
from backtrail.report.circuits.failures import write_heat

MARKUP = "<img src=x onerror=alert(1)>"


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return planted(tmp_path_factory.mktemp("model"))


@pytest.fixture(scope="module")
def reference(model, tmp_path_factory):
    return safe_reference(model, tmp_path_factory.mktemp("reference"))


def test_a_circuits_page_shows_its_heads_paths_and_features(model, reference, visit, tmp_path):
    task = save_task(tmp_path, name=MARKUP)
    circuit = circuits.find(model, task, heads=2, prompts=4, dictionary=reference[1], random=1)
    first = circuit.features[0]
    marked = replace(first, examples=(replace(first.examples[0], token=MARKUP),))
    write_page(replace(circuit, features=(marked,)), tmp_path / "circuit.html")
    page = visit(tmp_path / "circuit.html")
    assert page.inner_text("h1").startswith(f"{MARKUP}. 2 of 12 heads recover")
    assert (page.locator("#heat rect").count(), page.locator("#heat .member").count()) == (15, 2)
    assert any(
        "0.1 → the value of 2.2" in it for it in page.locator("#graph path").all_text_contents()
    )
    assert page.inner_text("#features mark") == MARKUP


def test_the_transcript_shows_the_anomalies_and_the_origin(reference, run, visit, tmp_path):
    write_lines(tmp_path / "run.jsonl", [lamp_run("failed", "grey", "grey", MARKUP)])
    places = "--store", reference[0], "--dictionary", reference[1]
    run("circuits", "locate", "run.jsonl", "--text", "grey", "--html", "heat.html", *places)
    page = visit(tmp_path / "heat.html")
    assert "Confirmed: the call depends on" in page.inner_text(".heat-legend")
    assert page.locator(".tag.located").first.inner_text().startswith("origin in the model")
    hottest = page.locator(".step .heat:is(.level-2, .level-3)").all_inner_texts()
    assert "grey" in "".join(hottest)
    assert MARKUP in page.inner_text(".transcript")


def test_the_transcript_says_what_was_not_confirmed_or_not_read(reference, visit, tmp_path):
    run = formats.parse(lamp_run("failed", "grey", "grey")["log"])
    found = circuits.locate(run, *reference, text="grey")
    stayed = replace(found.outcome, call_gone=False)
    found = replace(found, confirmed=False, reproduced=False, outcome=stayed)
    write_heat(tmp_path / "heat.html", run, replace(found.anomalies, is_cut=True), found)
    page = visit(tmp_path / "heat.html")
    legend = page.inner_text(".heat-legend")
    assert all(it in legend for it in ("kept its support", "the rest is not scored"))
    assert page.locator(".tag.located").first.inner_text().startswith("unconfirmed origin")
