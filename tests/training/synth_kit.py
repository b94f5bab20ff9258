def said(entry):
    return [(step.kind, step.text) for step in entry.run.steps]


def shared_steps(first, second):
    """How many steps two runs have in common before they part."""
    steps = zip(said(first), said(second), strict=False)
    return next(at for at, (ours, theirs) in enumerate(steps) if ours != theirs)
