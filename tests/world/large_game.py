"""A game with a field of every kind, and random small edits of their values."""

import copy
import enum
from typing import Annotated, Literal, NamedTuple

from pydantic import BaseModel

import trionet


class Rarity(enum.Enum):
    COMMON = (1, "grey")
    RARE = (2, "blue")


class Item(BaseModel):
    name: str = ""
    count: int = 1
    rarity: Rarity = Rarity.COMMON
    runes: list[int] = []


class Spot(NamedTuple):
    x: int
    notes: list[str]


class Chest(trionet.Entity2D):
    slots: dict[int, int] = {}
    items: dict[str, Item] = {}
    seen: set[int] = set()
    tiles: list[int] = []
    grid: tuple[tuple[int, ...], ...] = ()
    text: str = ""
    blob: bytes = b""
    spot: Spot = Spot(0, [])
    any: int | str | list[bool | int] | dict[bool | int, Literal[0, False]] | Item | None = None
    secret: Annotated[dict[str, frozenset[str]], trionet.OwnerOnly()] = {}
    serial: int = 0


FIELDS = ["slots", "items", "seen", "tiles", "grid", "text", "blob", "spot", "any", "secret"]


def fresh(field, rng, size):
    def word():
        return "".join(rng.choices("abcé𝄞", k=rng.randint(1, 6)))

    def numbers(count=size):
        return [rng.randrange(rng.choice([2, 100_000])) for _ in range(count)]

    match field:
        case "slots":
            return dict(zip(numbers(), numbers(), strict=True))
        case "items":
            return {word(): Item(name=word(), runes=numbers(3)) for _ in range(size // 4)}
        case "seen":
            return set(numbers())
        case "tiles":
            return numbers()
        case "grid":
            return tuple(tuple(numbers(8)) for _ in range(size // 8))
        case "text":
            return "".join(word() for _ in range(size))
        case "blob":
            return rng.randbytes(4 * size)
        case "spot":
            return Spot(size, [word() for _ in range(size)])
        case "secret":
            return {word(): frozenset([word(), word()]) for _ in range(size // 4)}
    flags = rng.choices([0, 1, False, True], k=size)
    keyed = {key: rng.choice([0, False]) for key in [*flags, *numbers()]}
    return rng.choice([None, size, word() * size, flags, keyed, Item(runes=numbers())])


def edited(value, rng):
    """A copy, with one change at any depth."""
    value = copy.copy(value)
    if isinstance(value, Item):
        name = rng.choice(["name", "count", "runes"])
        return value.model_copy(update={name: edited(getattr(value, name), rng)})
    if isinstance(value, Spot):
        return Spot(value.x + rng.randrange(2), edited(value.notes, rng))
    if isinstance(value, int):
        return value + 1
    if not value:
        return value
    if isinstance(value, set | frozenset):
        member = rng.choice(sorted(value))
        return value ^ {member, member + member} if rng.random() < 0.7 else value - {member}
    if isinstance(value, dict):
        pairs, at = list(value.items()), rng.randrange(len(value))
        key, item = pairs.pop(at)
        if any(item is False for item in value.values()):
            key, item = (bool(key) if key in (0, 1) else key), rng.choice([0, False])
        else:
            key, item = rng.choice([(key, edited(item, rng)), (key + key, item), (key, item)])
        pairs.insert(rng.choice([at, at, rng.randrange(len(value))]), (key, item))
        return dict(pairs[rng.random() < 0.2 :])
    at, other, length = rng.randrange(len(value)), rng.randrange(len(value)), rng.choice([1, 1, 20])
    if isinstance(value, list | tuple) and rng.random() < 0.4:
        item = int(value[at]) if isinstance(value[at], bool) else edited(value[at], rng)
        return type(value)([*value[:at], item, *value[at + 1 :]])
    moved = value[other : other + length]
    return rng.choice(
        [value[:at] + moved + value[at:], value[:at] + value[at + length :], value[length:] + moved]
    )


def spelled(value):
    """Equal only for values of the same types, with their dicts in the same order."""
    if isinstance(value, BaseModel):
        return type(value), spelled(value.__dict__)
    if isinstance(value, dict):
        return "dict", *map(spelled, value.items())
    if isinstance(value, set | frozenset):
        return isinstance(value, set), frozenset(map(spelled, value))
    if isinstance(value, list | tuple):
        return isinstance(value, list), *map(spelled, value)
    return repr(value)
