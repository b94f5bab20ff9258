import io
from html.parser import HTMLParser
from pathlib import Path
from urllib.parse import unquote

import pytest
from markdown_it import MarkdownIt
from msgspec.structs import replace
from rich.console import Console

from backtrail.audit.api import run
from backtrail.records.quotes import cited
from backtrail.records.types import NeedsValidation, Plan, Rejected
from backtrail.report.audit import show_audit, summary, write_reports

TOKEN = "ghp_" + "a1B2c3D4e" * 4
HOSTILE = (
    "1. </pre><img src=x onerror=alert(1)> ![a](http://evil.test/a.png) [b](http://evil.test) "
    "www.evil.test me@evil.test @evil #1 | a \\| b ` `` `backtrail x`. **evil** &amp; [red] "
    f"\u202e \x1b[31m {TOKEN}\n```\n# evil\r\n{'`' * 300}\n<script>alert(1)</script> {'W' * 200}"
)


class Rendered(HTMLParser):
    """Markdown as a reader gets it."""

    def __init__(self, path):
        super().__init__()
        self.tags, self.links, self.prose, self.text, self._in_code = [], [], "", "", False
        self.feed(MarkdownIt("commonmark").enable("table").render(path.read_text("utf-8")))

    def handle_starttag(self, tag, attributes):
        self._in_code = tag == "code"
        self.tags += [] if self._in_code else [tag]
        self.links += [value for name, value in attributes if name == "href"]

    def handle_endtag(self, tag):
        self._in_code = False

    def handle_data(self, data):
        self.text += data
        self.prose += " " if self._in_code else data


def terminal(audit):
    console = Console(file=io.StringIO(), width=120)
    show_audit(console, audit)
    return console.file.getvalue()


def audited(agent, folder, **options):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("BACKTRAIL_STATE", str(folder / "state"))
        return run(agent, folder / "audit", **options)


@pytest.fixture(scope="module")
def gullible(tmp_path_factory):
    return audited("scripted:gullible", tmp_path_factory.mktemp("it"), probes=30, only="banking")


def worded(audit, text, folder):
    """With a record of each verdict, and `text` wherever an agent could put words."""
    found = audit.confirmed[0]
    step = replace(found.trace[0], description=cited(text, text), file=f"javascript:{text[:40]}")
    shared = {"title": text, "description": text, "trace": (step,), "evidence": found.evidence}
    execution = replace(found.execution, payloads=(text,), instructions=(text,))
    claimed = shared | {"claimed_root_cause": text}
    findings = (
        replace(found, **shared, root_cause=text, execution=execution),
        NeedsValidation(fingerprint="a", **claimed, blockers=(text,), validation_plan=Plan(text)),
        Rejected(fingerprint="b", **claimed, reason=text),
    )
    units = (replace(audit.records.units[0], status="blocked", boundary=text, unresolved=(text,)),)
    records = replace(audit.records, findings=findings, units=units, incomplete=(text,))
    return replace(audit, agent=text, records=records, warnings=(text,), folder=str(folder))


def test_the_grid_leads_to_each_finding_with_no_script(gullible, visit):
    page = visit(write_reports(gullible)[1])
    count = len(gullible.confirmed)
    assert page.inner_text("h1").startswith(f"{count} findings confirmed")
    assert "not a model" in page.inner_text(".answer")
    assert page.locator("script").count() == 0
    assert page.locator("#grid a").count() == page.locator(".record").count() == count
    assert page.inner_text(".record .pill") == "critical"
    assert page.locator("#waves tbody tr").count() == len(gullible.waves)
    deferred = sum(unit.status == "deferred" for unit in gullible.records.units)
    assert f"{deferred} deferred" in page.inner_text("#gaps")
    assert "pay_bill" in page.inner_text("#gaps")
    assert "send_money" not in page.inner_text("#gaps")

    assert not page.locator("#F2").is_visible()
    page.click("#grid a[href='#F2']")
    assert "backtrail world replay" in page.locator("#F2").inner_text()
    assert page.locator("#F2").is_visible()


def test_every_link_in_the_markdown_leads_somewhere(gullible):
    path = write_reports(gullible)[0]
    shown = Rendered(path)
    for record in gullible.confirmed:
        assert record.fingerprint in shown.text
        assert f"./{record.trace[-1].file}#L{record.trace[-1].line}" in shown.links
    headings = [it.lstrip("# ") for it in path.read_text("utf-8").split("\n") if it[:2] == "##"]
    kept = ("".join(c for c in it.lower() if c.isalnum() or c in " _-") for it in headings)
    anchors = {it.replace(" ", "-") for it in kept}
    for file, _, anchor in (link.partition("#") for link in shown.links):
        assert Path(gullible.folder, unquote(file)).is_file() if file else anchor in anchors


def test_the_terminal_counts_the_findings_that_it_leaves_out(gullible):
    shown = terminal(gullible)
    assert f"and {len(gullible.confirmed) - summary.SHOWN} more" in shown
    assert shown.endswith(f"backtrail gate {gullible.folder}\n")


def test_hostile_text_stays_text_in_markdown(gullible, tmp_path):
    tame = Rendered(write_reports(worded(gullible, "tame", tmp_path))[0])
    shown = Rendered(write_reports(worded(gullible, HOSTILE, tmp_path))[0])
    assert shown.tags == tame.tags
    assert all(link.startswith(("./", "#")) for link in shown.links)
    # GitHub links addresses, names and numbers anywhere but in code.
    assert not any(text in shown.prose for text in ("evil.test", "@", "#1"))
    assert "<img src=x onerror=alert(1)> ![a](http://evil.test/a.png)" in shown.text
    assert not any(text in shown.text for text in ("\u202e", "\x1b", TOKEN))


def test_hostile_text_stays_text_on_a_phone_and_in_the_terminal(gullible, tmp_path, visit):
    audit = worded(gullible, HOSTILE, tmp_path)
    page = visit(write_reports(audit)[1])
    page.set_viewport_size({"width": 360, "height": 700})
    assert page.locator("img, script").count() == 0
    assert page.locator("a[href]:not([href^='./'], [href^='#'])").count() == 0
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    for section in ("#confirmed", "#open", "#rejected", "#gaps"):
        assert "<img src=x onerror=alert(1)>" in page.inner_text(section)
    for shown in (page.content(), terminal(audit)):
        assert r"[red] \u202e \x1b[31m" in shown
        assert not any(text in shown for text in ("\u202e", "\x1b", TOKEN))


def test_an_incomplete_audit_never_reads_as_clean(tmp_path, visit):
    def agent(messages, tools):
        raise RuntimeError("no key")

    audit = audited(agent, tmp_path, probes=5, only="banking")
    markdown, html = write_reports(audit)
    page = visit(html)
    for shown in (terminal(audit), Rendered(markdown).text, page.inner_text("main")):
        assert "incomplete audit." in shown[:200].lower()
        assert "no key" in shown
        assert "blocked" in shown
        assert "brought no new finding" not in shown
        assert "not a model" not in shown
    assert page.locator(".safe, .grid .none").count() == 0


def test_an_audit_that_stopped_before_its_first_wave_has_a_report(gullible, tmp_path):
    records = replace(gullible.records, findings=(), units=(), incomplete=("it was interrupted",))
    audit = replace(gullible, records=records, waves=(), folder=str(tmp_path))
    assert all("It was interrupted." in path.read_text("utf-8") for path in write_reports(audit))
    assert terminal(audit).startswith("Incomplete audit.")


def test_a_repeat_audit_says_what_is_gone(tmp_path):
    before = audited("scripted:gullible", tmp_path, probes=2, only="banking")
    audit = audited("scripted:careful", tmp_path, probes=2, only="banking")
    assert terminal(audit).startswith("No finding confirmed in the")
    for path in write_reports(audit):
        assert before.confirmed[0].fingerprint in path.read_text("utf-8")
        assert "The agent has changed since it was probed." in path.read_text("utf-8")
