"""Which of a fitted model's two classes means "accept". Where that is in doubt, the user is asked."""

from typing import Any

import numpy as np

from gameable.core.arrays import Array
from gameable.core.errors import InputError

_ASK = "Say which class means accept with `favorable_class` (--set favorable_class=VALUE)."
_STANDARD_ERRORS = 4.0


def classes_of(estimator: Any) -> list[Any]:
    """The two classes. An object that names none has 0 and 1, in the order of its probabilities."""
    classes = np.asarray(getattr(estimator, "classes_", (0, 1))).tolist()
    if len(classes) != 2 or isinstance(classes[0], list):
        raise InputError(
            f"The model's classes are {classes!r:.100}, but it must choose between exactly two. "
            "Fit it on one outcome with a good and a bad value."
        )
    return classes


def named_class(classes: list[Any], favorable_class: Any) -> int:
    keys = [_key(each) for each in classes]
    if _key(favorable_class) not in keys:
        raise InputError(
            f"favorable_class is {favorable_class!r}, but the model's classes are {classes[0]!r} and "
            f"{classes[1]!r}. Choose one of those."
        )
    return keys.index(_key(favorable_class))


def evident_class(classes: list[Any], outcomes: tuple[Any, Any]) -> int:
    """The place of the good outcome, if the classes are the table's own (bad, good) `outcomes`."""
    keys, (bad, good) = [_key(each) for each in classes], (_key(each) for each in outcomes)
    # True may stand for "label == 0" just as well as for "label == 1".
    recoded = good == 0 and isinstance(classes[0], bool) != isinstance(outcomes[1], bool)
    if recoded or set(keys) != {bad, good}:
        raise InputError(
            f"The model's classes are {classes[0]!r} and {classes[1]!r}, but the outcomes are "
            f"{outcomes[1]!r} (good) and {outcomes[0]!r}. {_ASK}"
        )
    return keys.index(good)


def check_not_reversed(scores: Array, qualified: Array, good_class: Any) -> None:
    """Refuses a class that the model gives to the unqualified far more often than chance would."""
    from scipy.stats import rankdata

    ranks = rankdata(scores)
    if not (ranks.std() and qualified.std()):
        return
    if np.corrcoef(ranks, qualified)[0, 1] * np.sqrt(len(ranks) - 1) < -_STANDARD_ERRORS:
        raise InputError(
            f"The model gives class {good_class!r} mostly to people with the bad outcome, so it was probably "
            f"fitted on recoded labels, or `favorable` is wrong. {_ASK}"
        )


def _key(value: Any) -> Any:
    """The same for 1, 1.0, "1" and True, and for words that differ in case or stray spaces."""
    text = " ".join(str(value).split()).casefold()
    try:
        return float({"true": "1", "false": "0"}.get(text, text))
    except ValueError:
        return text
