"""What may be done to one input column."""

from typing import Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, field_validator, model_validator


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
    missing_codes: tuple[int, ...] = ()  # numbers that stand for no value; such a cell never moves

    @field_validator("missing_codes", mode="before")
    @classmethod
    def _one_or_several(cls, codes: Any) -> Any:
        if isinstance(codes, str):
            return [] if codes == "none" else [each for each in codes.strip("[]").split(",") if each.strip()]
        return [codes] if isinstance(codes, int | float) else codes or ()

    @model_validator(mode="after")
    def _limits_in_order(self) -> Self:
        if self.min is not None and self.max is not None and self.min > self.max:
            raise ValueError(f"min ({self.min:g}) is above max ({self.max:g})")
        return self
