"""The ids that `gymnasium.make` knows."""

from backtrail.worlds.simulator.catalog import BUILT_IN


def register() -> None:
    import gymnasium

    entry = "backtrail.training.rl:WorldEnv"
    gymnasium.register("backtrail/World-v0", entry)
    for name in BUILT_IN:
        gymnasium.register(f"backtrail/{name.title()}-v0", entry, kwargs={"tasks": name})
