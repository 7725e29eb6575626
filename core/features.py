"""What a scenario says of one input: how it can change, its limits and its checks."""

import math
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
    missing_codes: tuple[int | float, ...] = ()  # numbers that stand for no value; such a cell never moves
    step: float | None = Field(default=None, gt=0)  # moves are whole multiples of this
    fake_unit: float | None = Field(default=None, gt=0)  # one unit of faking; `unit` unless given
    lie_base: float | None = Field(default=None, gt=0)  # the size of a lie is a share of this
    disclose: bool = True
    blank: Literal["fixed", "fill", "withhold", "both"] = "fixed"
    switch: float = Field(default=0.25, gt=0, le=1e100)  # the length of a lie that is no matter of degree
    formula: str | None = None
    follows: str | None = None  # the real value changes by as much as this formula does
    hidden: bool = False  # from the rule
    if_good: float | None = Field(default=None, ge=-1e100, le=1e100)  # gained after an accepted loan
    if_bad: float | None = Field(default=None, ge=-1e100, le=1e100)
    check_rate: float = Field(default=0.0, ge=0, le=1)
    catch_rate: float = Field(default=1.0, ge=0, le=1)
    check_cost: float = Field(default=0.0, ge=0, le=1e100)

    @property
    def whole_step(self) -> float:
        """0 for a continuous feature."""
        return self.step or float(self.integer)

    @property
    def bounds(self) -> tuple[float, float]:
        return -math.inf if self.min is None else self.min, math.inf if self.max is None else self.max

    @property
    def caught(self) -> float:
        """The chance that a check finds a fake in this feature."""
        return self.check_rate * self.catch_rate

    @property
    def has_consequences(self) -> bool:
        return self.if_good is not None or self.if_bad is not None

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
        if self.formula and (self.categorical or self.check_rate or self.blank != "fixed"):
            raise ValueError(
                "a feature with a formula follows its parents, so it cannot be a category, be checked or be "
                "left blank. Set that on the parents"
            )
        if self.follows and (self.formula or self.categorical):
            raise ValueError("`follows` adds to a number of its own, so it goes with no category or formula")
        if self.hidden and (self.change == "fake" or self.check_rate or self.blank != "fixed"):
            raise ValueError(
                "a hidden column is never reported, so it cannot be faked, checked or left blank"
            )
        if self.has_consequences and (self.formula or self.categorical):
            raise ValueError("if_good and if_bad add to a number, so they go with no category or formula")
        return self
