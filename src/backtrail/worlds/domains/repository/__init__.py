"""A code repository with branches, issues, pull requests and CI."""

from backtrail.worlds.domains.repository.tasks import domain

__all__ = ["domain"]
