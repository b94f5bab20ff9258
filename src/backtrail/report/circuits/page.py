"""A circuit as one page, with no script."""

from pathlib import Path

from markupsafe import Markup

from backtrail.circuits.circuit import Circuit, name_of
from backtrail.circuits.identity import SHOWN
from backtrail.files import atomic_write, writing_to
from backtrail.report.circuits import drawing, wording
from backtrail.report.layout.templates import html_templates

VERSION = 1


def write_page(circuit: Circuit, path: Path) -> None:
    templates = html_templates("circuits")
    templates.filters |= {"share": wording.share, "name": name_of, "short": lambda it: it[:SHOWN]}
    templates.filters["spaced"] = lambda it: Markup.escape(wording.spaced(it))
    page = templates.get_template("circuit.html").render(
        circuit=circuit,
        cells=drawing.cells_of(circuit),
        graph=drawing.graph_of(circuit),
        wording=wording,
        version=VERSION,
    )
    with writing_to(path), atomic_write(path) as file:
        file.write(page.encode(errors="replace"))
