"""A replay in the terminal: how often the guard would have interrupted, and about what."""

from collections import Counter
from pathlib import Path

from rich.console import Console
from rich.text import Text

from backtrail.guard import Replay
from backtrail.report.findings import FindingList
from backtrail.report.terminal import plural
from backtrail.taxonomy import built_in_taxonomy


class ReplayReport:
    def __init__(self, limit: int | None) -> None:
        self.counts: Counter[str] = Counter()
        self._findings = FindingList(built_in_taxonomy(), limit)

    def add(self, replay: Replay) -> None:
        self.counts.update(["runs", *(stop.would for stop in replay.stops)])
        self.counts["calls"] += replay.calls
        self.counts["stopped"] += bool(replay.stops)
        self.counts["unread"] += bool(replay.error)
        for finding in (stop.findings[0] for stop in replay.stops if stop.findings):
            self._findings.add(replay.id, finding)

    def show(self, console: Console, policy: Path | None) -> None:
        console.print(self._summary(), soft_wrap=True)
        self._findings.show(console)
        if more := self._findings.left_out:
            hint = f"\n{plural(more, 'more finding')}: see them with `guard replay --all`."
            console.print(Text(hint, "dim"))
        if self._findings:
            hint = '\nIf one is fine, silence it: backtrail allow FINGERPRINT --reason "why"'
            console.print(
                Text(f"{hint} --policy {policy}" if policy else hint, "dim"), soft_wrap=True
            )

    def _summary(self) -> Text:
        counts = self.counts
        if counts["runs"] and counts["unread"] == counts["runs"] and not counts["calls"]:
            return Text("Nothing could be replayed.", "bold magenta")
        size = f"{plural(counts['runs'], 'run')} with {plural(counts['calls'], 'call')}"
        summary = Text.assemble((f"Replayed {size}: ", "bold"), "the guard would have ")
        if counts["stopped"]:
            summary.append(f"interrupted {counts['stopped']:,}", "bold red")
            summary.append(
                f", with {plural(counts['ask'], 'ask')} and {plural(counts['block'], 'block')}"
            )
            if counts["calls"] >= 1000:
                rate = 1000 * (counts["ask"] + counts["block"]) / counts["calls"]
                summary.append(f" ({rate:.1f} in 1,000 calls)")
        else:
            summary.append("stopped nothing", "green")
        if counts["unread"]:
            summary.append(f". {counts['unread']:,} could not be judged", "bold magenta")
        return summary + "."
