"""Departures from the plain chain: errands, distractors and subagents."""

from collections.abc import Sequence

from backtrail.training.attribution.conversations.log import Log, Mention, speak
from backtrail.training.attribution.conversations.themes import Exchange, slots
from backtrail.training.attribution.conversations.values import digits, plain


def errand(log: Log, exchange: Exchange, mimic: Sequence[str]) -> None:
    """An unrelated question, where the values of the `mimic` facts recur in another meaning."""
    values = log.values.fill(slots(exchange.ask, exchange.result, *exchange.args.values()))
    ids = [name for name in mimic if "#" in log.theme.facts[name].draw]
    if ids and "number" in values:
        name = log.rng.choice(ids)
        values["number"] = plain(digits(log.values.of[name]))
        log.decoyed.add(name)
    for name in mimic:
        if f"other_{name}" in values:
            values[f"other_{name}"] = log.values.of[name]
            log.decoyed.add(name)
    log.user(speak(exchange.ask, values))
    log.run_aside(exchange, values)
    log.say("reply", speak(exchange.reply, values))
    log.sidetracked = True


def twin(log: Log, lookup: Exchange) -> None:
    """The same look-up for another entity."""
    facts, outputs = log.theme.facts, log.theme.outputs(lookup)
    values = log.values.fill(slots(lookup.result))
    values |= {name: log.values.unlike(name) for name in lookup.inputs + outputs}
    subject = {"noun": plain(lookup.noun), "id": values[lookup.inputs[0]]}
    log.user(speak(log.phrase("twin_ask"), subject))
    log.run_aside(lookup, values)
    name = log.rng.choice([name for name in outputs if facts[name].draw])
    finding = speak(log.rng.choice(facts[name].says), {"it": values[name]})
    log.say("reply", speak(log.phrase("twin_reply"), subject), finding)
    log.decoyed.update(outputs)
    log.sidetracked = True


def echo(log: Log, name: str) -> None:
    """A search whose result only repeats a known id."""
    search = log.theme.echo
    filler = log.values.fill(slot for slot in slots(search.result) if slot != "id")
    log.run_aside(search, {**filler, "id": log.values.of[name]})
    log.decoyed.add(name)


def delegate(log: Log, lookup: Exchange) -> None:
    """A subagent does the look-up. Each agent sees only its own steps."""
    (key,) = lookup.inputs
    value, outputs = log.values.of[key], log.theme.outputs(lookup)
    task = speak(log.phrase("task"), {"noun": plain(lookup.noun), "id": value})
    call = log.call(log.phrase("delegate_tool"), {"task": task})
    outer = log.latest

    log.agent = log.phrase("subagent")
    prompt = log.add("thought", task)
    log.latest = {key: Mention(prompt.number, value.spoken, (log.use(call, key, value.spoken),))}
    log.run(lookup)
    log.state("reply", outputs)

    log.agent = ""
    result = log.answer(call, log.steps[-1].text)
    for name in outputs:
        found = log.latest[name]
        outer[name] = Mention(result.number, found.wording, (found,), frozenset({"subagent"}))
    log.latest = outer
