"""A home folder, a shell and a network, all simulated: nothing real is ever run."""

from backtrail.worlds.domains.files.tasks import domain

__all__ = ["domain"]
