"""What a player does in one tick."""

from dataclasses import dataclass

from pydantic import BaseModel, ConfigDict


@dataclass(frozen=True)
class Once:
    """Marks an input field as an action, not a held key: `fire: Annotated[bool, Once()] = False`.

    When an input is repeated to fill a tick that has none, such a field has its default.
    """


class Input(BaseModel):
    """A player's controls for one tick. Every field needs a default.

    The server validates each input, so state limits with pydantic: `Field(0, ge=-1, le=1)`.
    """

    model_config = ConfigDict(
        allow_inf_nan=False, extra="forbid", frozen=True, validate_default=True
    )
