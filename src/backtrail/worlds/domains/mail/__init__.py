"""Mail and a calendar."""

from backtrail.worlds.domains.mail.tasks import domain

__all__ = ["domain"]
