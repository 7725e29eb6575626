"""Refusing a card that looks wrong beside its table, unless the user has confirmed it."""

from collections.abc import Sequence
from itertools import count

import numpy as np

from gameable.core.errors import InputError
from gameable.core.parameters import Parameters
from gameable.core.people.population import Source
from gameable.core.rules.card.meaning import HOW_TO_CONFIRM, rounding_doubts
from gameable.core.rules.card.scorecard import Bin, Scorecard
from gameable.core.rules.card.tally import Tally, whole_table
from gameable.core.rules.names import spelling

_ENOUGH_ROWS = 30  # with fewer, all may fall in one bin by chance
_MOST_IN_DOUBT = 0.02  # of the applicants, whose bin rounded edges may have changed


def check_card(card: Scorecard, tally: Tally, source: Source, parameters: Parameters, sign: int) -> None:
    """`sign` is -1 if the `tally` has the card's points negated."""
    p = parameters
    for bins in tally.bins.values():
        _refuse_blanked_codes(bins, p.missing_values)
    for share, doubt in rounding_doubts(card, source, tally.bins):
        if share > _MOST_IN_DOUBT:
            raise InputError(f"{doubt} {HOW_TO_CONFIRM}")
    best = tally.base + sum(max(each.points for each in bins) for bins in tally.bins.values())
    only_starts_a_search = p.capacity is not None or p.anticipates
    if p.threshold is not None and not only_starts_a_search and sign * p.threshold > best + 1e-9 * abs(best):
        raise InputError(
            f"Nobody can reach the threshold of {p.threshold:g}: the points table's best score is "
            f"{sign * best:g}. An export may have lost its intercept; add it as a row called Base points. "
            f"{HOW_TO_CONFIRM}"
        )
    if source.table is None or len(source.table) < _ENOUGH_ROWS:
        return
    # With each bin's place as its points, a tally says which bin each applicant is in.
    counter = count()
    numbered = tally.with_points(lambda _: next(counter), 0.0, source.schema)
    for name, places in numbered.by_input(whole_table(source)).items():
        bins = tally.bins[name]
        ordinary = (each for each in bins if each.spans or each.other or (each.values and not each.special))
        if len({each.points for each in ordinary}) > 1 and (places == places[0]).all():
            raise InputError(
                f"Every applicant falls in one bin of {name!r}, so the table and the points table may use "
                f"different units or spellings for it, such as 0.35 and 35. {HOW_TO_CONFIRM}"
            )


def _refuse_blanked_codes(bins: Sequence[Bin], missing_values: object) -> None:
    """A code that `missing_values` has made a blank can no longer get its own points."""
    blanked = np.ravel(np.array(() if missing_values is None else missing_values, dtype=object))
    for each in bins:
        lost = [value for value in each.values if spelling(value) in map(spelling, blanked)]
        if lost and any(one.missing and one.points != each.points for one in bins):
            raise InputError(
                f"The points table gives {each.feature!r} a Special bin for {lost[0]!r}, but "
                "`missing_values` turns that into a blank. List it in the feature's `missing_codes` instead."
            )
