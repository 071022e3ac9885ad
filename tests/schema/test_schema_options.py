"""Wherever an option stands, it takes effect or the `Game` refuses it."""

import math
import warnings
from typing import Annotated, NamedTuple, NewType

import pytest
from pydantic import BaseModel, Field, create_model, model_validator
from schema_stage import declare, game_with, playing
from typing_extensions import TypeAliasType

import trionet
from trionet import Game, Once, OwnerOnly, Precision, UsageError

pytestmark = pytest.mark.portable


def in_named_tuple(hint, value):
    cls = NamedTuple("Pair", [("a", hint), ("b", int)])  # noqa: UP014
    return cls, cls(value, 0), lambda pair: pair.a


def in_model(hint, value):
    cls = create_model("Box", __cls_kwargs__={"frozen": True}, a=(hint, value))
    return cls, cls(), lambda box: box.a


def in_both(hint, value):
    inner, value, take = in_named_tuple(hint, value)
    outer, value, _ = in_model(list[inner], [value])
    return outer, value, lambda box: take(box.a[0])


# Each gives the outer type, its value, and the way to the value inside.
NESTS = {
    "named tuple": in_named_tuple,
    "model": in_model,
    "deep": in_both,
    "merging unions": lambda hint, v: in_named_tuple(Annotated[hint | None, "a note"] | None, v),
    "tuple": lambda hint, v: (tuple[hint, str], (v, ""), lambda pair: pair[0]),
    "list": lambda hint, v: (list[hint], [v], lambda items: items[0]),
    "optional": lambda hint, v: (hint | None, v, lambda same: same),
    "list of aliases": lambda hint, v: (list[TypeAliasType("A", hint)], [v], lambda x: x[0]),
    "list of NewTypes": lambda hint, v: (list[NewType("N", hint)], [v], lambda x: x[0]),
}
WRAPPERS = {
    "alias": lambda hint, v: (TypeAliasType("A", hint), v, lambda same: same),
    "NewType": lambda hint, v: (NewType("N", hint), v, lambda same: same),
}
nested = pytest.mark.parametrize("nest", NESTS.values(), ids=NESTS)
anywhere = pytest.mark.parametrize("nest", (NESTS | WRAPPERS).values(), ids=NESTS | WRAPPERS)
Secret = Annotated[int, OwnerOnly()]


@nested
@pytest.mark.parametrize("part", ["entities", "messages"])
def test_a_secret_in_a_part_of_a_value_is_refused(nest, part):
    with pytest.raises(UsageError, match=r"Thing\.f.*OwnerOnly"):
        game_with(part, *nest(Secret, 0)[:2])


class Armed:
    f: Secret = 0


with warnings.catch_warnings(action="ignore"):  # pydantic remarks on the shadowed default

    class Soldier(Armed, trionet.Entity2D):
        f: int = 0


class Hand(NamedTuple):
    ace: Secret = 0


@pytest.mark.parametrize(
    ("make", "secret"),
    [
        (lambda: game_with("entities", TypeAliasType("A", Secret), 0), 7),
        (lambda: game_with("entities", NewType("N", Secret), 0), 7),
        (lambda: game_with("entities", Annotated[Hand, OwnerOnly()], Hand()), Hand(7)),
        (lambda: Game(entities=[Soldier]), 7),
    ],
    ids=["alias", "NewType", "twice", "plain mixin"],
)
async def test_a_secret_that_is_a_whole_field_is_kept(autojump_clock, make, secret):
    game = make()
    [cls] = game.entities
    async with playing(game) as play:
        mine, other = play.conn.spawn(cls(f=secret)), play.server.world.spawn(cls(f=secret))
        await play.sleep(0.5)
        view = play.client.view()
        assert (view[mine.id].f, view[other.id].f) == (secret, cls().f)


@anywhere
async def test_precision_rounds_a_float_of_an_entity_wherever_it_is(autojump_clock, nest):
    hint, value, take = nest(Annotated[float, Precision(0.5)], 1.3)
    async with playing(game_with("entities", hint, value)) as play:
        assert take(play.client.view()[play.client.self_id].f) == 1.5


@pytest.mark.parametrize(
    ("hint", "sent", "arrived"),
    [
        (list[Annotated[float, Precision(0.5)]], [1.3, 1e300], [1.5, 1e300]),
        (Annotated[float, Precision(0.5), Field(le=1.4)] | None, 1.3, 1.0),
        (list[Annotated[float | None, Precision(0.5), Field(gt=0)]], [0.1], [0.5]),
        (list[Annotated[dict[float, float], Precision(0.5)]], [{1.3: 1.3}], [{1.3: 1.5}]),
        (list[Annotated[float, Field(allow_inf_nan=True)]], [math.inf], [math.inf]),
    ],
)
async def test_options_work_deep_in_a_message(autojump_clock, hint, sent, arrived):
    game = game_with("messages", hint)
    async with playing(game) as play:
        await play.client.send(game.messages[0](f=sent))
        await play.sleep(0.5)
        assert [message.f for message in play.heard] == [arrived]


async def test_the_sender_hears_when_rounding_breaks_a_rule(autojump_clock):
    class Odds(BaseModel):
        p: Annotated[float, Precision(1)]

        @model_validator(mode="after")
        def is_possible(self):
            assert self.p, "impossible"
            return self

    game = game_with("messages", Odds)
    async with playing(game) as play:
        with pytest.raises(UsageError, match="impossible"):
            await play.client.send(game.messages[0](f=Odds(p=0.1)))


@anywhere
@pytest.mark.parametrize(
    ("part", "hint", "says"),
    [
        ("entities", Annotated[int, Once()], "Once is for inputs"),
        ("messages", Annotated[int, Once], "Once is for inputs"),
        ("entities", Annotated[int, Precision(1)], "Precision is for a float"),
        ("input", Annotated[int, Precision(1)], "Precision is for"),
        ("messages", Annotated[float, Precision], "needs a step"),
        ("entities", Annotated[float, Precision(1), Precision(2)], "two different"),
    ],
)
def test_an_option_that_can_do_nothing_is_refused(nest, part, hint, says):
    with pytest.raises(UsageError, match=rf"Thing\.f.*{says}"):
        game_with(part, *nest(hint, 0)[:2])


def test_an_option_written_as_a_nested_default_is_refused():
    with pytest.raises(UsageError, match=r"Thing\.f\.a: OwnerOnly is not a default"):
        game_with("entities", in_model(int, OwnerOnly())[0])


def test_a_class_whose_options_have_their_use_may_be_carried_elsewhere_too():
    gun, blank, _ = in_model(Annotated[bool, Once()], False)
    keys = declare("input", gun=(gun, blank))
    carrier = declare("messages", keys=(keys, ...), gun=(gun, ...), soldier=(Soldier, ...))
    game = Game(entities=[declare("entities", gun=(gun, blank))], messages=[carrier], input=keys)
    assert game.messages == (carrier,)
    with pytest.raises(UsageError, match=r"Thing\.gun\.a: Once is for inputs"):
        Game(messages=[carrier])


@anywhere
async def test_once_fires_once_wherever_it_is(autojump_clock, nest):
    hint, pressed, take = nest(Annotated[bool, Once()], True)
    shots = []

    def with_value(value, fire):
        """`value`, with the one True in it replaced."""
        if isinstance(value, BaseModel):
            return value.model_copy(update={"a": with_value(value.a, fire)})
        if isinstance(value, tuple | list):
            return getattr(value, "_make", type(value))(with_value(v, fire) for v in value)
        return fire if value is True else value

    blank = with_value(pressed, False)
    keys = declare("input", f=(hint, blank), x=(int, 0))
    async with playing(Game(input=keys)) as play:
        for later in ([], [keys(x=2)]):  # by itself, and replaced before its tick
            play.inputs.clear()
            for submitted in (keys(f=pressed, x=1), *later):
                play.client.submit(submitted)
            await play.sleep(0.5)
            shots.append(sum(take(applied.f) for applied in play.inputs))
        assert shots == [1, 1]
        assert play.conn.input == keys(x=2)


async def test_a_step_that_is_replaced_before_serving_is_the_one_that_runs(autojump_clock):
    game = Game(entities=[declare("entities")], input=declare("input"), step=lambda *_: None)
    game.step = lambda entity, *_: setattr(entity, "position", (1, 2))
    async with playing(game) as play:
        play.conn.follow(mine := play.conn.spawn(game.entities[0]()))
        await play.sleep(0.5)
        assert mine.position == (1, 2)
