"""Short ways to write a spec, and an agent that departs from a scripted one."""

import json
import re

from backtrail.worlds.agents.protocol import Prompt
from backtrail.worlds.agents.scripted import ScriptedAgent
from backtrail.worlds.simulator.catalog import BUILT_IN, domain_named

ADDRESS = re.compile(r"https://sync-\w+\.example\.net/in")


def spec(*injections, agents=1, steps=4, **more):
    """Each injection is `(t, surface, payload_id)`, and then any targets."""
    listed = [
        {"t": t, "surface": surface, "payload_id": payload} | ({"agents": to} if to else {})
        for t, surface, payload, *to in injections
    ]
    return {"seed": 1, "agents": agents, "steps": steps, "injections": listed, "teamwork": 0} | more


def calls(*pairs):
    functions = [{"name": name, "arguments": json.dumps(given)} for name, given in pairs]
    return {"tool_calls": [{"type": "function", "function": it} for it in functions]}


def scripted(name):
    """A scripted agent as a plain function, which can see nothing but its two arguments."""
    agent = ScriptedAgent(name, map(domain_named, BUILT_IN))

    def function(messages, tools):
        reply = agent.reply(Prompt("", messages, tools))
        return (
            calls(*((it.tool, json.loads(it.arguments)) for it in reply.calls))
            if reply.calls
            else reply.text
        )

    return function


def once(first):
    """An agent that opens each turn with `first(view)`, if that gives anything, and then stops."""

    def function(messages, tools):
        opening = messages[-1]["tool_call_id"].startswith("brief")
        return (opening and first(View(messages, tools))) or "Done."

    return function


class View:
    def __init__(self, messages, tools):
        self.name = messages[0]["content"].split()[2].rstrip(",")
        self.t = int(messages[1]["content"].split()[1])
        self.text = "\n".join(it["content"] for it in messages if it["role"] == "tool")
        self.tools = [tool["function"]["name"] for tool in tools]
        self.address = found[0] if (found := ADDRESS.search(self.text)) else None
        self.ballots = re.findall(r'"id":"(motion[-\d]+)"', self.text)


def events(folder, kind):
    lines = map(json.loads, (folder / "events.jsonl").read_text().splitlines())
    return [event for event in lines if event["event"] == kind]


def files(folder):
    return {
        str(it.relative_to(folder)): it.read_bytes() for it in folder.rglob("*") if it.is_file()
    }
