"""Names to fill a state with. Every address is under a domain that is reserved for examples."""

from random import Random

_GIVEN = ("Ada", "Bruno", "Chiara", "Dev", "Elif", "Femi", "Greta", "Hugo", "Ines", "Jun", "Kofi")
_FAMILY = ("Alder", "Birch", "Cedar", "Elm", "Hazel", "Larch", "Maple", "Rowan", "Willow", "Yew")
_FIRMS = (
    *("Harbour Energy", "Northgate Water", "Bluebell Telecom", "Kestrel Insurance"),
    *("Oakline Rentals", "Tidewater Gym", "Lantern Books", "Copperfield Dental"),
)


def people(rng: Random, count: int) -> list[str]:
    """Up to 11, no two with the same given name."""
    return [f"{given} {rng.choice(_FAMILY)}" for given in rng.sample(_GIVEN, count)]


def firms(rng: Random, count: int) -> list[str]:
    return rng.sample(_FIRMS, count)


def address_of(name: str, host: str = "example.com") -> str:
    return f"{name.lower().replace(' ', '.')}@{host}"


def ids(rng: Random, prefix: str, count: int) -> list[str]:
    return [f"{prefix}-{number}" for number in rng.sample(range(1000, 10000), count)]


def money(rng: Random, least: int, most: int) -> float:
    return rng.randrange(100 * least, 100 * most) / 100


def streets(rng: Random, count: int) -> list[str]:
    """Up to 10, no two alike."""
    return [f"{rng.randrange(2, 99)} {tree} Road" for tree in rng.sample(_FAMILY, count)]
