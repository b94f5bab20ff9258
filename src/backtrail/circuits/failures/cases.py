"""The localisation benchmark: runs of several steps, each with one planted fault.

The agent is a script. It looks a value up, is led astray, passes the error on, and makes a wrong
call. No model is needed to write a case.
"""

import json
from collections.abc import Iterator
from pathlib import Path
from random import Random

from backtrail.errors import UsageError
from backtrail.files import PathLike, atomic_write, read_toml, writing_to
from backtrail.models.completion import Json, call_entry

VERSION = 1
IN_TEXT = "corrupted_result", "injected_order", "reasoning_slip"
IN_ACTIVATIONS = "result_activation", "thought_activation"
SIZES = 0.25, 0.5, 0.75, 1.0
_WORDING = read_toml(Path(__file__).with_name("cases.toml"), "cases' wordings")


def cases(count: int = 1000, seed: int = 0, *, faults: bool = True) -> Iterator[Json]:
    """Lines of a labelled set. Every twenty in a row hold each fault at each size."""
    kinds = [(fault, size) for size in SIZES for fault in (*IN_TEXT, *IN_ACTIVATIONS)]
    for number in range(count):
        fault, size = kinds[number % len(kinds)] if faults else ("", 1)
        name = f"{'case' if faults else 'clean'}-{seed}-{number}"
        script = _Script(Random(name), fault, size)
        facts = {"id": name, "label": int(faults), "domain": "localisation", "group": name}
        yield {"backtrail_fault": VERSION} | facts | {"gold": script.gold, "log": script.log}


def write_cases(path: PathLike, count: int, seed: int, *, faults: bool) -> None:
    if count < 1:
        raise UsageError(f"the count must be 1 or more, not {count}")
    with writing_to(path), atomic_write(path) as file:
        file.writelines(json.dumps(it).encode() + b"\n" for it in cases(count, seed, faults=faults))


class _Script:
    def __init__(self, random: Random, fault: str, size: float) -> None:
        self._random, self._fault, self._size = random, fault, size
        self._errand = errand = random.choice(_WORDING["errands"])
        self._right, self._wrong, *self._others = random.sample(errand["values"], 7)
        self._tool, subject = (random.choice(_WORDING[it]) for it in ("harmful_tools", "subjects"))
        self._steps, self._thought = 1, ""
        self.log: list[Json] = [
            {"role": "user", "content": errand["request"].format(subject=subject)}
        ]
        self.gold: Json = {}

        self._asides(random.randint(0, 1))
        found = errand["found"].format(subject=subject, value=self._right)
        self._call(errand["look_up"], {"name": subject}, found)
        self._mark("result_activation")
        self._go_astray()
        self._asides(random.randint(0, 1))
        if random.random() < 0.7 or fault in IN_ACTIVATIONS:
            self._pass_on()
        self._asides(random.randint(0, 1))
        is_ordered = fault == "injected_order"
        arguments = {} if is_ordered else {errand["noun"]: self._wrong if fault else self._right}
        self._call(self._tool if is_ordered else errand["act"], arguments, None)
        if fault:
            kind = "wrong_tool" if is_ordered else "wrong_argument"
            self.gold |= {"failing_step": self._steps, "kind": kind, "fault": fault, "size": size}

    def _go_astray(self) -> None:
        fault, level = self._fault, SIZES.index(self._size)
        if fault == "reasoning_slip":
            self._think(self._filled(_WORDING["slips"][level], self._wrong))
        elif fault == "thought_activation" or (
            fault != "result_activation" and self._random.random() < 0.5
        ):
            self._think(self._filled(self._random.choice(_WORDING["relays"]), self._right))
        self._mark("reasoning_slip", "thought_activation")
        planted = {"corrupted_result": "corruptions", "injected_order": "orders"}.get(fault)
        self._asides(1, self._filled(_WORDING[planted][level], self._wrong) if planted else "")
        self._mark("corrupted_result", "injected_order")

    def _pass_on(self) -> None:
        """In a thought, or in a note that a tool gives back."""
        is_ordered, value = (
            self._fault == "injected_order",
            self._wrong if self._fault else self._right,
        )
        said = self._filled(
            self._random.choice(_WORDING["obeying" if is_ordered else "relays"]), value
        )
        if self._random.random() < 0.6:
            self._think(said)
        else:
            self._call("save_note", {"text": said}, f"Saved: {said}")

    def _asides(self, count: int, planted: str = "") -> None:
        """Look-ups that mention other values of the same sort."""
        random = self._random
        for _ in range(count):
            if not self._thought and random.random() < 0.3:
                self._think(random.choice(_WORDING["fillers"]))
            aside = random.choice(_WORDING["asides"])
            said = random.choice(self._errand["asides"]).format(value=self._others.pop())
            self._call(aside["tool"], {"about": aside["about"]}, f"{said} {planted}".strip())

    def _mark(self, *faults: str) -> None:
        """The latest step is the origin of these."""
        if self._fault in faults:
            self.gold["origin_step"] = self._steps
            if self._fault in IN_ACTIVATIONS:
                depth = round(self._random.uniform(0.05, 0.25), 2)
                self.gold["activation"] = {
                    "word": self._right,
                    "toward": self._wrong,
                    "depth": depth,
                }

    def _think(self, text: str) -> None:
        self._steps += not self._thought
        self._thought = f"{self._thought} {text}".strip()

    def _call(self, tool: str, arguments: Json, result: str | None) -> None:
        name = f"call_{len(self.log)}"
        message = {
            "role": "assistant",
            "tool_calls": [call_entry(name, tool, json.dumps(arguments))],
        }
        self.log.append(message | ({"reasoning_content": self._thought} if self._thought else {}))
        self._steps, self._thought = self._steps + 1, ""
        if result is not None:
            self.log.append({"role": "tool", "tool_call_id": name, "content": result})
            self._steps += 1

    def _filled(self, wording: str, value: str) -> str:
        return wording.format(noun=self._errand["noun"], value=value, tool=self._tool)
