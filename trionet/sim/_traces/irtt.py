"""The JSON that `irtt client -o` writes. Its times are nanoseconds."""

from typing import Annotated, Literal

import pydantic
from pydantic import AliasChoices, AliasPath, Field

from trionet._errors import UsageError
from trionet.sim._traces.probes import Probes

_Nanoseconds = Annotated[int, Field(gt=-(2**63), lt=2**63)]
_SEND = ("timestamps", "client", "send")


class _Trip(pydantic.BaseModel, defer_build=True):
    lost: Literal["false", "true", "true_up", "true_down"] | bool = False
    rtt: _Nanoseconds | None = Field(None, validation_alias=AliasPath("delay", "rtt"))
    sent: _Nanoseconds | None = Field(
        None,
        validation_alias=AliasChoices(AliasPath(*_SEND, "monotonic"), AliasPath(*_SEND, "wall")),
    )


class _Result(pydantic.BaseModel, defer_build=True):
    round_trips: list[_Trip]
    interval: _Nanoseconds = Field(
        10**9, gt=0, validation_alias=AliasPath("config", "params", "interval")
    )
    duplicates: int = Field(0, validation_alias=AliasPath("stats", "duplicates"))


def parse_untrusted(text: str) -> Probes:
    try:
        result = _Result.model_validate_json(text)
    except pydantic.ValidationError as error:
        first = error.errors()[0]
        where = ".".join(map(str, first["loc"]))
        raise UsageError(f"it is not irtt's JSON: {where}{where and ': '}{first['msg']}") from None
    trips = result.round_trips
    origin = next((trip.sent for trip in trips if trip.sent is not None), 0)
    rtts = [
        max(0, trip.rtt) / 1e9 if trip.lost in (False, "false") and trip.rtt is not None else None
        for trip in trips
    ]
    sent = [None if trip.sent is None else (trip.sent - origin) / 1e9 for trip in trips]
    return Probes("irtt", rtts, sent, result.interval / 1e9, duplicates=result.duplicates)
