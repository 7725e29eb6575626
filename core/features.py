"""What may be done to one input column."""

from typing import Literal, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator


class Feature(BaseModel):
    """One column's mutability and limits, in the user's own units."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    change: Literal["both", "improve", "fake", "none"] = "both"
    direction: Literal["any", "up", "down"] = "any"
    min: float | None = None
    max: float | None = None
    integer: bool = False
    unit: float | None = Field(default=None, gt=0)
    categorical: bool = False

    @model_validator(mode="after")
    def _limits_in_order(self) -> Self:
        if self.min is not None and self.max is not None and self.min > self.max:
            raise ValueError(f"min ({self.min:g}) is above max ({self.max:g})")
        return self
