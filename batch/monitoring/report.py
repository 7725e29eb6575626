"""What monitoring found: in sentences, in a picture, and as one HTML page."""

import base64
import io
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from gameable.batch.intervals import Estimate
from gameable.batch.monitoring.crossing import Crossing
from gameable.batch.monitoring.step import Leads, Step
from gameable.views import style, text
from gameable.views.pages import templates

if TYPE_CHECKING:
    from matplotlib.figure import Figure

CUSTOMARY_PSI = 0.1
_MOST_NAMED = 4
_BARS = 20  # on each side of the cutoff


@dataclass(frozen=True, eq=False)
class Comparison:
    leads: Leads
    step: Step
    crossing: Crossing | None
    crossed: Estimate
    fields: pd.DataFrame
    groups: pd.DataFrame


def findings(found: Comparison) -> list[str]:
    step, psi = found.step, found.leads.psi
    if step.obstacle:
        return [f"No verdict: {step.obstacle}."]
    sign = "bunch" if step.bunched else "step up"
    sentences = [
        f"People appear to be responding: the later scores {sign} at the cutoff (p {p_text(step.p_value)})."
        if step.alarm
        else f"No sign of a response: the later scores do not clearly step up or bunch at the cutoff "
        f"(p {p_text(step.p_value)})."
    ]
    if found.crossing is not None:
        value, low, high = map(whole, found.crossed)
        later = f"of the {len(found.leads.later):,} later applicants"
        sentences.append(
            f"About {value} {later} crossed it (95% interval {low} to {high})."
            if step.alarm
            else f"Up to about {high} {later} could have crossed from nearby without showing."
        )
        if step.alarm and step.bunched:
            sentences[-1] += " That leaves out anyone who moved but fell short."
    if not found.fields.empty:
        clear = found.fields[found.fields["stands_out"]]
        moves = [f"{field_name(row)} ({move_text(row, row.move)})" for row in clear.itertuples()]
        sentences.append(
            f"Those who crossed differ from those who stood below the cutoff in {_first_few(moves)}."
            if moves
            else "No single field stands out as the way across."
        )
    if names := [style.label(row.group) for row in found.groups.itertuples() if row.alarm]:
        where = f"within the group{'s' * (len(names) > 1)} {_first_few(names)}"
        sentences.append(f"The response shows {where}." if step.alarm else f"Yet there is a sign {where}.")
    side = "above" if psi > CUSTOMARY_PSI else "within"
    return [*sentences, f"The score's PSI is {psi:.3f}, {side} the customary limit of {CUSTOMARY_PSI}."]


def whole(people: float) -> str:
    return text.number(people, places=0)


def ceiling(high: float) -> str:
    """All that can be said of a count without an alarm."""
    return whole(high) if np.isnan(high) else f"up to {whole(high)}"


def p_text(p_value: float) -> str:
    return "< 0.001" if p_value < 0.001 else f"= {p_value:.3f}"


def field_name(row: Any) -> str:
    return style.label(row.field) + ("" if pd.isna(row.level) else f" = {style.label(row.level)}")


def move_text(row: Any, move: float) -> str:
    """In the field's own units, or for a level in percentage points."""
    return (
        text.number(move, signed=True)
        if pd.isna(row.level)
        else f"{text.number(100 * move, signed=True, places=0)} points"
    )


def _first_few(names: list[str]) -> str:
    others = len(names) - _MOST_NAMED
    return text.listed([*names[:_MOST_NAMED], *([text.counted(others, "other")] if others > 0 else [])])


def scores_figure(found: Comparison) -> "Figure":
    from matplotlib.figure import Figure

    leads, crossing = found.leads, found.crossing
    bars = leads.counted(_bar_edges(found))
    with style.house_style():
        figure = Figure(figsize=(8, 3.8))
        axes = figure.subplots()
        axes.stairs(bars.later, bars.edges, fill=True, color=style.SKY, label="Later")
        scaled = bars.earlier * len(leads.later) / len(leads.earlier)
        axes.stairs(scaled, bars.edges, color=style.INK, label="Earlier, scaled to as many rows")
        if crossing is not None:
            drift = np.interp(bars.lead, crossing.bands.lead, crossing.ratio) * bars.earlier
            axes.stairs(drift, bars.edges, color=style.VERMILION, ls="--", label="Expected from drift alone")
        axes.axvline(0, color=style.GREY, lw=1, zorder=0)
        axes.set(xlabel="Score less the cutoff (0 and above is accepted)", ylabel="Applications")
        axes.margins(x=0)
        figure.legend(loc="outside upper center", ncols=3)
    return figure


def _bar_edges(found: Comparison) -> np.ndarray:
    """Even bars, each as wide as a whole number of steps where scores come in steps."""
    leads = found.leads
    reach = max(leads.spread, found.step.reach, *np.abs(found.crossing.span if found.crossing else [0]))
    near = leads.earlier[slice(*np.searchsorted(leads.earlier, [-reach, reach]))]
    gaps = np.diff(np.unique(np.round(near / reach, 6))) * reach
    width = reach / _BARS
    if 0 < len(gaps) <= 10 * _BARS and gaps.min() > width / 10:
        step = float(np.diff(near)[np.diff(near) > gaps.min() / 2].min())
        width = step * max(1, round(width / step))
    count = np.ceil(reach / width)
    return leads.edges_at(np.arange(-count, count + 1) * width)


def page(found: Comparison, notes: tuple[str, ...]) -> str:
    picture = io.BytesIO()
    figure = scores_figure(found)
    with style.house_style(), style.every_script(figure):
        figure.savefig(picture, format="png")
    writers = {each.__name__: each for each in (whole, ceiling, p_text, field_name, move_text)}
    environment = templates(Path(__file__).parent, isna=pd.isna, CUSTOMARY_PSI=CUSTOMARY_PSI, **writers)
    return environment.get_template("monitor.html.j2").render(
        found=found,
        crossed=found.crossed,
        findings=findings(found),
        notes=notes,
        picture=base64.b64encode(picture.getvalue()).decode(),
    )
