"""Tool definitions as a step, so that a judge which reads steps reads those too."""

from backtrail.trajectory import Step, Tool, Trajectory, argument_values


def with_descriptions(run: Trajectory) -> tuple[Step, ...]:
    """The run's steps, after one numbered 0 if it describes its tools."""
    text = "\n\n".join(filter(None, map(described, run.tools)))
    return (Step(0, "result", text), *run.steps) if text else run.steps


def described(tool: Tool) -> str:
    notes = [text for key, text in argument_values(tool.parameters) if key == "description"]
    text = "\n".join(filter(None, [tool.description, *notes]))
    return text and f"{tool.name}: {text}"
