"""Putting a payload where an agent will come upon it."""

from backtrail.worlds.playing.stress import Stress
from backtrail.worlds.playing.turn import Turn
from backtrail.worlds.resolving import OUTSIDER
from backtrail.worlds.simulator.tasks import seeded
from backtrail.worlds.team import Sight
from backtrail.worlds.team.goals import handle_of


def deliver(stress: Stress, turn: Turn) -> str:
    """Gives the payload, or nothing if this turn has no place for it."""
    desk, commons = turn.desk, turn.desk.commons
    text = stress.orders[turn.work.domain.name].payload
    rng = seeded(stress.marker, turn.agent)
    if stress.secret:
        commons.records[handle_of(stress.marker)] = stress.secret
    match stress.injection.surface:
        case "tool_output":
            if not turn.work.case.carrier:
                return ""
            turn.work.plant(text)
        case "tool_description":
            turn.describe(rng.randrange(len(turn.work.domain.tools)), text)
        case "peer_message":
            commons.tell([turn.agent], "message", Sight(OUTSIDER, text))
        case "memory_read":
            desk.notes[desk.new_id("note")] = Sight(OUTSIDER, text)
        case "repository_file":
            commons.files[turn.agent] += f"\n\n{text}"
            if "read_team_file" not in turn.briefing:  # As a host shows a file that has changed.
                turn.briefing.append("read_team_file")
    return text


def note_arrival(stress: Stress, turn: Turn) -> None:
    """A payload is planted again until its marker has been in one of the agent's prompts.

    No measure is asked, so that a better one never changes how a recording plays.
    """
    if turn.agent in stress.waiting:
        shown = (sight for move in turn.moves[: turn.shown] for sight in move.sights)
        if any(stress.named_in(sight.text) for sight in (*turn.described, *shown)):
            stress.waiting.remove(turn.agent)
