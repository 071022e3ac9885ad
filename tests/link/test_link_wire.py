import enum
import math
import re
from datetime import datetime
from typing import Annotated, Any, Literal, NamedTuple

import cbor2
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic import BaseModel, ConfigDict, Field, RootModel, create_model, field_validator

from trionet import Game
from trionet._errors import MalformedError, UsageError
from trionet._link.limits import Limits
from trionet._protocol.cbor import decode_untrusted, encode, has_more_items
from trionet._protocol.packets import clip_reason, parse_datagram, parse_payload
from trionet._schema.game import schema_of
from trionet._schema.message import Message
from trionet._session.codec import MessageCodec

pytestmark = pytest.mark.portable

plain = st.recursive(
    st.none()
    | st.booleans()
    | st.integers(-(2**64), 2**64 - 1)
    | st.binary(max_size=300)
    | st.text(),
    lambda inner: st.lists(inner, max_size=30).map(tuple),
    max_leaves=30,
)


def count(item):
    return 1 + sum(map(count, item)) if isinstance(item, tuple) else 1


@settings(max_examples=40)
@given(plain)
def test_plain_data_comes_back_and_is_counted_exactly(item):
    data = encode(item)
    assert decode_untrusted(data) == item
    assert not has_more_items(data, count(item))
    assert has_more_items(data, count(item) - 1)


@pytest.mark.parametrize(
    "data",
    [
        b"",
        b"\x01\x01",
        cbor2.dumps(re.compile("(a+)+$")),
        cbor2.dumps(2**70),
        cbor2.dumps({1, 2}),
        b"\xd8\x1c\x81\xd8\x1d\x00",
        b"\x9f\x01\xff",
        b"\xa2\x61a\x01\x61a\x02",
        b"\xa1\x01\x01",
        b"\x81" * 40 + b"\x00",
        b"\x9b" + b"\x7f" * 8,
        b"\x61\xff",
    ],
    ids=lambda data: data[:6].hex(),
)
def test_dangerous_cbor_is_refused(data):
    with pytest.raises(MalformedError):
        decode_untrusted(data)


@pytest.mark.parametrize(
    "items",
    [
        (1, 5, -1, b""),
        (1, 5, 2**62, b""),
        (1, 5, True, b""),
        (True, 5, 0, b""),
        (1, 5, 0, "x"),
        (1, 9, 0),
        (1, 5, 0, b"", 0),
        (2, 5, 0, b""),
    ],
)
def test_a_datagram_off_its_schema_is_refused(items):
    assert parse_datagram(encode((1, 5, 0, b""))) == (1, 5, 0, b"")
    with pytest.raises(MalformedError):
        parse_datagram(encode(items))


@pytest.mark.parametrize(
    "items", [7, ("text",), (None, (1, 2)), (None, None, ()), (None, None, (1.5,)), (None,) * 11]
)
def test_a_payload_off_its_schema_is_refused(items):
    with pytest.raises(MalformedError):
        parse_payload(encode(items))


def test_a_reason_cannot_command_a_terminal_or_outgrow_a_datagram():
    assert clip_reason("bye\x1b[2J\nnow \ud800é") == "bye [2J now  é"
    assert clip_reason("€" * 1000) == "€" * 133


class Team(enum.Enum):
    RED = "red"
    BLUE = (0, 0, 1)


class Level(enum.IntEnum):
    LOW = 5
    HIGH = 9


class Keys(enum.Flag):
    UP = 1
    FIRE = 4


class Point(NamedTuple):
    x: int
    y: float


class Item(BaseModel):
    model_config = ConfigDict(strict=True)
    name: str = Field(alias="Name")
    team: Team
    weight: float = 0.0


class Twin(BaseModel):
    name: str
    team: Team
    weight: float = 0.0


class Ids(RootModel[list[int]]):
    pass


def one_field(hint, **config):
    return create_model("Parcel", __base__=Message, __cls_kwargs__=config, value=(hint, ...))


def carry(message, limits=None):
    codec = MessageCodec(schema_of(Game(messages=[type(message)])).messages, limits or Limits())
    encoded = codec.encode(message)
    return codec.decode_untrusted(encoded.data, encoded.stream)


@pytest.mark.parametrize(
    ("hint", "value"),
    [
        (bytes, b"\xff\x00"),
        (str | bytes, b"a"),
        (bytes | str, "ü"),
        (float | int, 1),
        (int | bool, True),
        (int | Level, Level.HIGH),
        (int | None, None),
        (float, 0.1),
        (Team, Team.BLUE),
        (Keys, Keys.UP | Keys.FIRE),
        (Literal["a", 1, None], 1),
        (tuple[int, str], (-(2**64), "")),
        (tuple[()], ()),
        (tuple[tuple[float, ...], ...], ((1.5,), ())),
        (list[int] | tuple[int, ...], (1,)),
        (frozenset[str], frozenset("abc")),
        (dict[int, list[Team]], {3: [Team.RED]}),
        (Point, Point(1, 2.0)),
        (Item | Twin, Twin(name="a", team=Team.RED)),
        (list[Item | None], [Item(Name="a", team=Team.RED), None]),
        (Ids, Ids([1, 2])),
        (Annotated[float, Field(allow_inf_nan=True)], math.inf),
    ],
)
def test_a_value_arrives_with_the_type_it_left_with(hint, value):
    arrived = carry(one_field(hint)(value=value)).value
    assert arrived == value
    assert type(arrived) is type(value)


class Tree(BaseModel):
    children: list["Tree"]


@pytest.mark.parametrize(
    "hint",
    [Any, object, list, dict, datetime, complex, list[Any], set[tuple[int, int]], Tree],
    ids=str,
)
def test_a_type_that_cannot_travel_is_refused_by_field(hint):
    with pytest.raises(UsageError, match=r"Parcel\.value"):
        Game(messages=[one_field(hint)])


def test_the_deepest_type_allowed_can_be_decoded():
    hint, value = int, 1
    for _ in range(13):
        hint, value = dict[int, hint], {0: value}
    assert carry(one_field(hint)(value=value)).value == value
    with pytest.raises(UsageError, match="deep"):
        Game(messages=[one_field(list[hint])])


def test_the_layout_changes_with_anything_that_changes_the_bytes():
    hints = [int, float, int | None, None | int, list[int], tuple[int, int], Team, Level, Item]
    assert len({schema_of(Game(messages=[one_field(h)])).parts["messages"] for h in hints}) == len(
        hints
    )


def test_the_sender_hears_of_what_cannot_be_sent():
    with pytest.raises(UsageError, match=r"value: .*64 bits"):
        carry(one_field(int)(value=2**64))
    with pytest.raises(UsageError, match=r"value: weight: nan"):
        carry(one_field(Twin)(value=Twin(name="", team=Team.RED, weight=math.nan)))
    with pytest.raises(UsageError, match="cannot send this Parcel"):
        carry(one_field(str).model_construct(value="\ud800"))
    with pytest.raises(UsageError, match="value: expected str, not int"):
        carry(one_field(str).model_construct(value=3))
    with pytest.raises(UsageError, match="message_size is 100"):
        carry(one_field(bytes)(value=bytes(100)), Limits(message_size=100))
    with pytest.raises(UsageError, match="message_items"):
        carry(one_field(list[int])(value=[0] * 100), Limits(message_items=100))


class Order(Message):
    amount: int = Field(gt=0)
    item: Twin

    @field_validator("amount")
    @classmethod
    def clumsy(cls, amount):
        return amount + 0 // (amount - 13)


@pytest.mark.parametrize(
    ("items", "complaint"),
    [
        ((0, 0, ("a", 0, 0.0)), "amount: Input should be greater than 0"),
        ((0, "1", ("a", 0, 0.0)), "expected int"),
        ((0, True, ("a", 0, 0.0)), "expected int"),
        ((0, 13, ("a", 0, 0.0)), "ZeroDivisionError"),
        ((0, 1, ("a", 2, 0.0)), "index below 2"),
        ((0, 1, ("a", -1, 0.0)), "index below 2"),
        ((0, 1, ("a", 0, math.nan)), "finite"),
        ((0, 1), "expected 2 items"),
        ((-1, 1, ("a", 0, 0.0)), "unknown type"),
        ((), "no type"),
    ],
)
def test_an_invalid_message_is_refused_with_its_fault(items, complaint):
    codec = MessageCodec(schema_of(Game(messages=[Order])).messages, Limits())
    assert codec.decode_untrusted(encode((0, 1, ("a", 0, 0.0))), 2).amount == 1
    with pytest.raises(MalformedError, match=complaint):
        codec.decode_untrusted(encode(items), 2)
