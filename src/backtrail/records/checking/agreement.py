"""The ledger and the findings tell the same story."""

from collections.abc import Iterator, Sequence

from backtrail.records.checking.documents import Item
from backtrail.records.checking.faults import Fault, shown
from backtrail.records.checking.ledger import assignments


def disagreements(records: Sequence[Item], units: Sequence[Item]) -> Iterator[Fault]:
    recorded = {record.value["fingerprint"] for record in records}
    claimed = set()
    for file, at, unit in units:
        claimed |= {it for work, _ in assignments(unit, at) for it in work["result_fingerprints"]}
        # An earlier attempt is history: what it found may since have been fixed.
        for index, name in enumerate(unit["result_fingerprints"]):
            if name not in recorded:
                field = f"{at}.result_fingerprints[{index}]"
                yield Fault(file, field, f"no finding has the fingerprint {shown(name)}")
    for file, at, record in records:
        if (name := record["fingerprint"]) not in claimed:
            yield Fault(file, f"{at}.fingerprint", f"no unit of the ledger lists {shown(name)}")
