"""Changes that older clients cannot live with, and the three places that catch them."""

import enum
import json
from pathlib import Path
from typing import Annotated, Literal, NamedTuple

import game_v1 as v1
import game_v3 as v3
import pytest
from pydantic import BaseModel, Field, RootModel, create_model
from room_game import stage

import trionet
from trionet import Game, OwnerOnly, Precision, Since, UsageError
from trionet.sim import check_upgrade, save_release

SAMPLE = Path(__file__).with_name("release-v1.json")
BASES = {"entities": trionet.Entity2D, "messages": trionet.Message, "input": trionet.Input}
NEW = Annotated[int, Since(2)]


def game_of(part, fields, keywords=None, **options):
    cls = create_model("Thing", __base__=BASES[part], __cls_kwargs__=keywords, **fields)
    return Game(**{part: cls if part == "input" else [cls]}, **options)


class Pair(NamedTuple):
    a: NEW = 0


class Inner(BaseModel, frozen=True):
    a: NEW


class Root(RootModel[NEW], frozen=True):
    root: NEW = 0


class Later(trionet.Message, since=2):
    pass


@pytest.mark.parametrize("part", BASES)
@pytest.mark.parametrize(
    ("field", "words"),
    [
        ((NEW, ...), "f: .*needs a default"),
        ((Inner | None, None), "f.a: a field with Since needs a default"),
        ((Annotated[int, Since(3)], 0), r"f: Since\(3\) is above the Game's version, 2"),
        ((Annotated[int, Since], 0), "f: Since needs a version"),
        ((Annotated[NEW, Since(1)], 0), "f: it has two different Sinces"),
        ((int, Since(2)), "f: Since is not a default"),
        ((NEW | None, None), "f: a union cannot gain a member"),
        ((tuple[NEW, ...], ()), "f: Since goes on a whole field"),
        ((Pair, Pair()), "f.a: Since goes on a whole field"),
        ((Root, Root()), "f.root: Since goes on a whole field"),
    ],
)
def test_a_since_that_cannot_work_is_refused_at_once(part, field, words):
    with pytest.raises(UsageError, match=f"Thing.{words}"):
        game_of(part, {"f": field}, version=2, oldest=1)


@pytest.mark.parametrize(
    ("declare", "words"),
    [
        (lambda: Since(0), "Since is a whole number from 1"),
        (lambda: Game(version="2"), "version is a whole number"),
        (lambda: Game(version=2, oldest=True), "oldest is a whole number"),
        (lambda: Game(version=2, oldest=3), "oldest=3 is above"),
        (lambda: Game(messages=[Later]), "Later: since=2 is above the Game's version, 1"),
        (lambda: game_of("entities", {}, {"since": 2}), "Thing: since=2 is above"),
        (lambda: game_of("entities", {}, {"since": 1.5}), "Thing: since is a whole number"),
        (
            lambda: game_of("entities", {"angle": (Annotated[float, Since(2)], 0)}, version=2),
            "Thing.angle: it comes with every entity",
        ),
        (
            lambda: game_of("messages", {"f": (int | Later, 0)}, version=2),
            "Thing.f: it can hold a Later, which clients before version 2",
        ),
    ],
)
def test_a_version_that_cannot_work_is_refused_at_once(declare, words):
    with pytest.raises(UsageError, match=words):
        declare()


A, B = {"a": (int, 0)}, {"b": (str, "")}
TWO, THREE = enum.IntEnum("Kind", "X Y"), enum.IntEnum("Kind", "X Y Z")
CHANGES = {
    "removed": (A | B, B),
    "renamed": (A, {"c": (int, 0)}),
    "unmarked": (B, B | A),
    "marked late": (A, {"a": (NEW, 0)}),
    "retyped": (A, {"a": (float, 0)}),
    "reordered": (B | A, A | B),
    "constraint": (A, {"a": (int, Field(0, le=5))}),
    "enum member": ({"a": (TWO, TWO.X)}, {"a": (THREE, THREE.X)}),
    "literal member": ({"a": (Literal["x"], "x")}, {"a": (Literal["x", "y"], "x")}),
}
CASES = {f"{part}, {name}": (part, *pair) for part in BASES for name, pair in CHANGES.items()} | {
    "precision": ("entities", {"a": (float, 0)}, {"a": (Annotated[float, Precision(0.1)], 0)}),
    "secret": ("entities", A, {"a": (Annotated[int, OwnerOnly()], 0)}),
    "union member": ("messages", {"a": (int | str, 0)}, {"a": (int | str | bytes, 0)}),
    "default": ("input", A, {"a": (int, 1)}),
}


@pytest.mark.parametrize(("part", "before", "after"), CASES.values(), ids=CASES)
async def test_the_helper_and_the_handshake_name_the_field(
    autojump_clock, tmp_path, part, before, after
):
    old, path = game_of(part, before), tmp_path / "release.json"
    save_release(old, path)
    check_upgrade(game_of(part, {"z": (NEW, 0)} | before, version=2, oldest=1), path)
    new = game_of(part, {"z": (NEW, 0)} | after, version=2, oldest=1)
    with pytest.raises(AssertionError, match=r"\n- Thing\.a "):
        check_upgrade(new, path)
    async with stage(game=new) as s:
        with pytest.raises(trionet.ConnectError, match=r"Thing\.[ac]\b.*version, 1") as caught:
            async with trionet.connect(old, "server", via=s.host()):
                pass
        assert caught.value.code == "game_differs"


def test_the_saved_sample_describes_the_first_version_for_good(tmp_path):
    check_upgrade(v1.GAME, SAMPLE)
    check_upgrade(v3.GAME, SAMPLE)
    save_release(v1.GAME, path := tmp_path / "release.json")
    assert json.loads(path.read_text()) == json.loads(SAMPLE.read_text())
    path.write_text(SAMPLE.read_text(), "utf-16", newline="\r\n")
    check_upgrade(v3.GAME, path)
    save_release(v3.GAME, path)
    with pytest.raises(AssertionError, match="version=1, which is older"):
        check_upgrade(v1.GAME, path)


def test_the_helper_lists_all_that_is_in_the_way():
    class Mine(trionet.Entity2D):
        pass

    class Blob(trionet.Message):
        data: bytes

    entities, zones = [v1.Crate, v1.Car, Mine], trionet.Zones(10)
    game = Game(entities=entities, messages=[v1.Say, Blob], tick_rate=30, zones=zones, version=2)
    with pytest.raises(AssertionError) as caught:
        check_upgrade(game, SAMPLE)
    assert str(caught.value).split("\n- ")[1:] == [
        "the Game has oldest=None; give it oldest=1",
        "tick_rate has changed from 60 to 30",
        "zones has changed from None to size=(10.0, 10.0) radius=(1, 1)",
        "step has changed from True to False",
        "Mine is new, so it needs the class keyword since=2",
        "Crate has moved in front of Car",
        "Cursor has been removed or renamed",
        "the input type has been removed",
        "Blob has changed from `delivery=reliable channel=assets` "
        "to `delivery=reliable channel=default`",
    ]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("[project]", "not a file from save_release .Invalid JSON"),
        ('{"name": "mine"}', "not a file from save_release .format: Field required"),
        ('{"format": "trionet release", "format_version": 1}', "version: Field required"),
        ('{"format": "trionet release", "format_version": 2}', "needs a newer trionet"),
    ],
)
def test_another_file_is_neither_read_nor_replaced(tmp_path, text, words):
    with pytest.raises(UsageError, match="cannot read"):
        check_upgrade(v1.GAME, path := tmp_path / "other")
    path.write_text(text)
    for call in (check_upgrade, save_release):
        with pytest.raises(UsageError, match=words):
            call(v1.GAME, path)
    assert path.read_text() == text
