"""The inputs that trionet makes by repeating and merging keep to the game's own rules."""

import math
from typing import Annotated

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import BaseModel, field_validator, model_validator
from schema_stage import declare, playing

from trionet import Game, Input, Once, UsageError
from trionet._protocol.input_type import InputType
from trionet._schema.game import schema_of

pytestmark = pytest.mark.portable


class Gun(BaseModel, frozen=True):
    slot: int = 0
    target: int | None = None
    fire: Annotated[bool, Once()] = False

    @model_validator(mode="after")
    def aims_only_to_fire(self):
        if self.fire != (self.target is not None):
            raise LookupError("a shot and its target go together")
        return self


class Keys(Input):
    dx: float = 1.0
    dy: float = 0.0
    gun: Gun = Gun()
    spell: Annotated[str, Once()] = ""
    power: int = 0
    reach: int = 0
    say: str = ""

    @model_validator(mode="after")
    def is_sensible(self):
        assert math.hypot(self.dx, self.dy) == 1
        assert bool(self.spell) == bool(self.power) == bool(self.reach)
        return self


def kind_of(cls):
    return InputType(schema_of(Game(input=cls)))


async def test_a_shot_that_needs_its_target_is_held_and_replaced(autojump_clock):
    shot = Keys(dx=0, dy=1, gun=Gun(slot=2, target=9, fire=True))
    held = Keys(dx=0, dy=1, gun=Gun(slot=2))
    async with playing(Game(input=Keys)) as play:
        for later in ([], [held]):
            play.inputs.clear()
            for keys in (shot, *later):
                play.client.submit(keys)
            await play.sleep(0.5)
            assert [keys for keys in play.inputs if keys.gun.fire] == [shot]
            assert play.conn.input == held


def test_a_stand_in_loses_only_what_it_must():
    cast = Keys(spell="ice", power=3, reach=4, say="hi")
    assert kind_of(Keys).repeated(cast) == Keys(say="hi")


def test_a_merge_stays_within_the_size_limit():
    kind, cast = kind_of(Keys), Keys(spell="x" * 200, power=1, reach=1)
    assert kind.merged(cast, Keys(say="y" * 200)) == cast


inputs = st.builds(
    lambda way, slot, target, power: Keys(
        **way,
        gun=Gun(slot=slot, target=target, fire=target is not None),
        spell="z" * power,
        power=power,
        reach=power,
    ),
    st.sampled_from([{}, {"dx": 0, "dy": -1}]),
    st.integers(0, 2),
    st.none() | st.integers(0, 2),
    st.integers(0, 2),
)


@given(inputs, inputs)
def test_every_stand_in_is_valid_and_the_same_at_both_ends(waiting, newer):
    client, server = kind_of(Keys), kind_of(Keys)
    merged = client.merged(waiting, newer)
    assert merged.gun.fire >= waiting.gun.fire
    assert bool(merged.spell) >= bool(waiting.spell)
    received = server.parse_untrusted(tuple(client.as_sent(merged)[0]))
    stand_in = server.repeated(received)
    assert stand_in == client.as_sent(client.repeated(merged))[1] == Keys(**stand_in.model_dump())
    assert not (stand_in.gun.fire or stand_in.spell)


def test_a_validator_that_adjusts_an_input_adjusts_its_stand_in():
    class Tidy(Input):
        fire: Annotated[bool, Once()] = False
        target: int = 0

        @field_validator("target")
        @classmethod
        def only_when_firing(cls, target, info):
            return target if info.data["fire"] else 0

    assert kind_of(Tidy).repeated(Tidy(fire=True, target=5)).target == 0


def test_an_action_with_no_default_takes_what_holds_it_along():
    class Cast(BaseModel, frozen=True):
        spell: Annotated[str, Once()]

    cls = declare("input", one=(Cast | None, None), many=(list[Cast], []), x=(int, 0))
    kind, both = kind_of(cls), cls(one=Cast(spell="a"), many=[Cast(spell="b")], x=1)
    assert kind.repeated(both) == cls(x=1)
    assert kind.merged(both, cls(x=2)) == both.model_copy(update={"x": 2})


def test_an_action_in_an_optional_model_outlives_a_newer_none():
    cls = declare("input", gun=(Gun | None, None))
    kind, shot = kind_of(cls), cls(gun=Gun(slot=1, target=1, fire=True))
    assert kind.merged(shot, cls()) == shot
    assert kind.merged(cls(), cls(gun=Gun())) == cls(gun=Gun())


def test_defaults_too_large_to_stand_in_are_refused_with_the_game():
    with pytest.raises(UsageError, match=r"Thing\(\) cannot be sent: .* the limit is 256"):
        Game(input=declare("input", say=(str, "x" * 300)))


async def test_a_validator_may_raise_anything_at_a_mixture_of_two_inputs(autojump_clock):
    class Strict(Input):
        fire: Annotated[bool, Once()] = False
        run: bool = False

        @model_validator(mode="after")
        def stands_to_fire(self):
            if self.fire and self.run:
                raise LookupError("stand still")
            return self

    async with playing(Game(input=Strict)) as play:
        play.client.submit(Strict(fire=True))
        play.client.submit(Strict(run=True))
        await play.sleep(0.5)
        assert [keys for keys in play.inputs if keys.fire] == [Strict(fire=True)]
        assert play.conn.input == Strict(run=True)
