"""Messages in the page's words: they name its controls, and give no advice that a visitor cannot take."""

import logging

from gameable.core.errors import InputError, reworded, without_typed_advice
from gameable.core.parameters import ABOUT
from gameable.core.validation import choices
from gameable.model.scenario import Setup

_log = logging.getLogger(__name__)

SWITCHES = ("know_decision", "enforce", "selective_labels", "accepted_leave")
# The parameters that have a control in the sidebar, under Your data, and under Exposure.
CONTROLS = tuple(name for name, about in ABOUT.items() if about.usual or choices(name) or name in SWITCHES)
OF_THE_TABLE = (
    *("label", "favorable", "unfavorable", "group", "sample_weight", "outcome", "missing_values"),
    *("learner", "threshold", "cutoff", "favorable_class", "knockouts"),
    *("amount", "currency", "tp_gain", "fp_loss"),
)
OF_EXPOSURE = ("lie_size", "liar_share", "liar_risk")

# The label of each control. Most are the parameter's own title.
TITLES = {name: ABOUT[name].title for name in (*CONTROLS, *OF_THE_TABLE, *OF_EXPOSURE)} | {
    "threshold": "Cutoff, in points",
    "outcome": "Chances of a good outcome",
    "features": "What can people do to each column?",
    "exclude": "Not an input",
    "change": "Change",
    "min": "Lowest",
    "max": "Highest",
    "check_rate": "Share checked",
    "catch_rate": "Catch rate",
    "check_cost": "Price of a check",
    "id": "ID in both tables",
    "verified": "Verified values",
}
_QUOTED = {name: f"“{title}”" for name, title in TITLES.items()} | {"data": "a table"}
_OUT_OF_REACH = {*ABOUT, "missing_codes", "formula", "unit", "fake_unit", "lie_base"} - set(_QUOTED)


def worded(message: str) -> str:
    return reworded(without_typed_advice(message, _OUT_OF_REACH), _QUOTED).replace("`", "")


def open_leaks(setup: Setup) -> list[str]:
    """What bars trusting any number."""
    advice = "Settle that under Your data before you rely on these numbers."
    return [f"{worded(each.sentence)} {advice}" for each in setup.leaks]


def drawn_outcomes(setup: Setup) -> list[str]:
    unknown = setup.dataset.unknown_outcomes
    return [] if unknown is None else [unknown.sentence]


def explained(error: Exception) -> str:
    """An error as a visitor should read it. What is not their input's fault goes to the server's log."""
    if isinstance(error, InputError):
        return worded(str(error))
    _log.error("A request from the dashboard failed.", exc_info=error)
    return f"That did not work ({type(error).__name__}). The server's log has the details."
