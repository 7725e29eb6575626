"""An exposure in sentences."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from gameable.batch.exposure.search import CHANGE, FILL, WITHHOLD, Reports
from gameable.core.arrays import Column, Matrix
from gameable.core.moves.switches import AS_IS
from gameable.core.people.frames import Cases
from gameable.core.privacy import FEWEST_SHOWN, WITHHELD
from gameable.model.assumptions import CAUSAL
from gameable.model.assumptions import assumptions as of_any_run
from gameable.views.style import label
from gameable.views.text import listed, number, percent

if TYPE_CHECKING:
    from gameable.batch.exposure.exposure import Exposure

LIAR_SHARES = (0.01, 0.05, 0.25)
_SIZE = (
    "A lie is measured as a share of the real figure, or of the column's lower quartile if that is larger. "
    "A feature's `lie_base` takes the place of both."
)
_DOORS = {FILL: "fill a blank", WITHHOLD: "leave a field blank", CHANGE: "tick another box"}


def findings(found: "Exposure") -> list[str]:
    """The answer, the most important sentence first."""
    if not found.declined.count():
        return ["The rule declines nobody, so nobody needs to lie."]
    if not found.by_field:
        why = "Every input that can be faked is verified" if found.verified else "No input can be faked"
        return [f"{why}, so none of the {number(found.declined.count())} declined can get in by lying."]
    if not found.admitted().any():
        return [headline(found)]
    return [headline(found), *doors(found), loss(found), *why_a_gain(found), *advice(found)]


def headline(found: "Exposure", size: float | None = None) -> str:
    row, declined = found.at(size), found.declined.count()
    admitted, at_most = row["admitted"], row["admitted_at_most"]
    switches = any(each.names[0] in found.by_field for each in found.setup.source.schema.space.switches)
    lie = f"no figure off by more than {share(row['size'])}"
    if switches:
        lie += ", and at most one false category, flag or blank"
    part = f"of the {number(declined)} declined ({percent(admitted / declined)})"
    sentence = f"{_counted(admitted, row)} {part} can get in with {lie}."
    if admitted == at_most:
        return f"{sentence} That count is exact."
    if found.lies[1].at_least[np.isfinite(found.lies[1].at_least)].any():
        return f"{sentence} It is proved that at most {number(at_most)} can."
    return f"{sentence} This model has no exact search, so there may be more."


def doors(found: "Exposure") -> Iterator[str]:
    for kind, doing in _DOORS.items():
        if names := [label(name) for name in found.doors.feature[found.doors.switch == kind]]:
            where = listed([*names[:3], *(["another field"] if names[3:] else [])], "or")
            admitted = found.need_only(kind)
            need = "needs" if admitted == 1 else "need"
            yield f"{_counted(admitted, found.at(0))} {need} only {doing}, in {where}."


def _counted(count: float, row: dict[str, float]) -> str:
    """A count that is as sure as this `row` of the table is."""
    return number(count) if row["admitted"] == row["admitted_at_most"] else f"At least {number(count)}"


def loss(found: "Exposure") -> str:
    p, whole = found.setup.parameters, found.at()["loss"]
    if np.isnan(whole):
        return "The loss is not known, as there are no outcomes and the rule gives no probabilities."
    if _too_few(found, found.admitted()):
        return f"The loss is not shown. {WITHHELD}"
    shares = LIAR_SHARES if p.liar_share is None else (p.liar_share,)

    def sums(liar_risk: float) -> str:
        value = found.at(liar_risk=liar_risk)["loss"]
        amounts = listed((number(abs(value) * each) for each in shares), "or")
        return f"{'loses' if value >= 0 else 'gains'} {amounts}{f' {p.currency}' if p.currency else ''}"

    risk = (
        "" if p.liar_risk == 1 else f", and liars go bad {p.liar_risk:g} times as often as others like them"
    )
    sentence = (
        f"If {listed(map(share, shares), 'or')} of the declined lie{risk}, the lender {sums(p.liar_risk)}."
    )
    riskier = p.liar_risk == 1 and sums(2) != sums(1)
    return f"{sentence} If liars go bad twice as often, it {sums(2)}." if riskier else sentence


def why_a_gain(found: "Exposure") -> Iterator[str]:
    p = found.setup.parameters
    if found.at()["loss"] < 0 and not _too_few(found, found.admitted()):
        yield (
            f"That is a gain because {percent(found.declined.bad_rate(found.admitted()))} of them go bad, "
            f"while at tp_gain = {p.tp_gain:g} and fp_loss = {p.fp_loss:g} a loan pays up to a bad rate "
            f"of {percent(p.tp_gain / (p.tp_gain + p.fp_loss))}. Check that those two are yours."
        )


def advice(found: "Exposure") -> Iterator[str]:
    first, admitted = found.fields.iloc[0], found.at()["admitted"]
    if first.if_verified == admitted:
        yield "Verifying any one field keeps nobody out, as all of them have another way in."
        return
    sentence = (
        f"Verifying {label(first.feature)} keeps out the most: {'' if first.proved else 'at least '}"
        f"{number(first.if_verified)} can then still get in."
    )
    kept_out = found.admitted() & ~found.by_field[first.feature].if_verified
    if np.isnan(first.break_even_share) or (first.break_even_share and _too_few(found, kept_out)):
        yield sentence
    elif first.break_even_share > 1:
        yield f"{sentence} It would not pay even if all of the declined lied."
    elif first.break_even_share > 0:
        yield f"{sentence} It pays once {percent(first.break_even_share)} of the declined lie."
    else:
        yield f"{sentence} Give it a check_cost to see when that pays."


def _too_few(found: "Exposure", chosen: Column) -> bool:
    """Whether a loss on these rows of a user's table would tell their outcomes."""
    return found.setup.source.table is not None and 0 < int(chosen.sum()) < FEWEST_SHOWN


def cautions(found: "Exposure") -> Iterator[str]:
    p, space, base = found.setup.parameters, found.setup.source.schema.space, found.declined.base
    if found.verified:
        yield f"Taken as verified: {listed(map(label, found.verified))}."
    if not space.fakeable_inputs:
        yield 'To say that an input can be faked, set features.NAME.change to "fake" or "both".'
    for place, name in enumerate(space.names):
        if space.fakeable[place] and name in found.by_field and (base[:, place] == 0).any():
            yield (
                f"{label(name)} is 0 or blank in every row, so no lie in it has a size or was searched. "
                f"Set features.{label(name)}.lie_base to the amount that a lie is a share of."
            )
    if p.lottery:
        yield "The lottery is not drawn: the rule's own cutoff says who is declined and who gets in."
    if p.capacity is not None:
        yield (
            f"Each lie beats today's cutoff for the {p.capacity:,} places. If many lied it would rise, "
            "and the loss leaves out those whom they displace."
        )
    if p.data is not None and p.test_data is None and p.made_by.built_in and not p.made_by.linear:
        yield (
            "The model was fitted to these rows and remembers their outcomes, so the loss is overstated. "
            "Give other applicants as `test_data`, or run an audit, which holds some out."
        )
    if p.rounds > 1:
        yield "Exposure is that of the first round's rule, before anybody responds."


def assumptions(found: "Exposure") -> tuple[str, ...]:
    return (_SIZE, *(each for each in of_any_run(found.setup) if each != CAUSAL))  # nobody improves here


def lie(person: int, real: Cases, base: Matrix, told: Reports) -> str:
    """`real`, `base` and `told` hold this one person."""
    size, at_least, space = told.size.item(), told.at_least.item(), real.source.schema.space
    if np.isinf(size):
        if np.isinf(at_least):
            return f"No lie of up to 100% gets applicant {person:,} in."
        return f"No lie was found that gets applicant {person:,} in, though there may be one."
    before, after = (each.frame().astype(object).iloc[0] for each in (real, told.cases(real)))
    changes = [
        f"{label(name)} as {_cell(_away_from(old, new))} instead of {_cell(old)}"
        for name, old, new in zip(before.index, before, after, strict=True)
        if not space.features[name].formula and _cell(old) != _cell(_away_from(old, new))
    ]
    if not changes:
        return f"Applicant {person:,} is so near the cutoff that the least change gets them in."
    sentences = f"Applicant {person:,} gets in by reporting {listed(changes)}."
    if not size:
        return f"{sentences} Every other figure is true."
    other = " other" if (told.switches != AS_IS).any() else ""
    proof = "no smaller lie works" if at_least == size else "a smaller lie may work"
    sentences += f" No{other} figure is off by more than {share(size)}, and {proof}."
    # Otherwise a claim of 175 in place of 0 would seem to contradict a size of 5%.
    rebased = (np.abs(told.values - real.values) > (size + 1e-6) * np.abs(real.values))[0] & space.fakeable
    shares = [f"{number(base[0, j])} for {label(space.names[j])}" for j in np.flatnonzero(rebased)]
    return f"{sentences} That is a share of the real figure, or of {listed(shares)}." if shares else sentences


def share(value: float) -> str:
    return f"{100 * value:.3g}%"


def _away_from(real: Any, told: Any) -> Any:
    """A false number in few digits. It is rounded away from the truth, so as to stay past a bin's edge."""
    if not isinstance(told, float) or pd.isna(real) or not abs(told - real) > 0:
        return told
    scale = 10.0 ** max(2, 2 - np.floor(np.log10(abs(told - real))))
    return (np.ceil if told > real else np.floor)(np.round(told * scale, 9)) / scale


def _cell(value: Any) -> str:
    if pd.isna(value):
        return "blank"
    is_number = isinstance(value, float | int) and not isinstance(value, bool)
    return f"{value:,.12g}" if is_number else label(value)
