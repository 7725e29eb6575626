"""What lending law may forbid in a rule or a policy. Regulation B (12 CFR 1002.6 and 1002.9) is the model."""

import re
from typing import Any

from gameable.batch.compare.comparison import Policy, present_value
from gameable.core.rules.names import matched_columns
from gameable.data.tables.column_names import words
from gameable.data.tables.inputs import model_inputs
from gameable.model.scenario import Setup

NO_REASONS = ("none", "peers")  # explanations that tell the declined nothing
_PROTECTED = re.compile(
    r"sexe?|sexo|gender|genero|geschlecht|(fe)?male|wom[ae]n|pregnan\w+|race|racial|raza|ethnic\w*|hispanic"
    r"|caste|religio\w+|nationalit\w+|nacionalidad|citizen\w*|foreign(er)?|immigra\w+|gastarb\w*|staatsangeh\w+"
    r"|marital|married|marriage|famges|familienstand|disab\w+|handicap\w*|orientation|dob|birth\w*|edad|alter"
)
_AGE_OF_A_PERSON = re.compile(
    r"((applicant|borrower|customer|client|person|cust) )?age( (in )?(years|yrs|group|band))?"
)
_ORIGIN = re.compile(
    r"national origin|(native|birth) country|country of origin|skin colou?r|civil status|estado civil"
)


def protected_inputs(setup: Setup) -> list[Any]:
    """The columns that the rule or a knock-out reads, and whose names suggest a protected trait."""
    weights, schema = setup.parameters.weights, setup.source.schema
    read = list(schema.inputs)
    if weights is not None:
        by_name = weights if isinstance(weights, dict) else dict(zip(schema.names, weights, strict=True))
        read = [name for name in read if by_name.get(name)]
    elif isinstance(own := model_inputs(setup.parameters), tuple) and own:
        matched = matched_columns(own, read).values()
        read = [name for name in read if name in matched] or read
    read += [*schema.space.other_columns, *(name for each in schema.space.knockouts for name in each.reads)]
    return [name for name in dict.fromkeys(read) if _is_protected(words(name))]


def _is_protected(name: list[str]) -> bool:
    whole = " ".join(name)
    return any(map(_PROTECTED.fullmatch, name)) or bool(
        _AGE_OF_A_PERSON.fullmatch(whole) or _ORIGIN.search(whole)
    )


def misleads(setup: Setup, policy: Policy) -> bool:
    """Whether it adds noise to what anyone is told."""
    p = setup.parameters
    own = {f"groups.{name}.feedback_noise": p.for_group(name).feedback_noise for name in p.groups or ()}
    noises = (lever for lever in policy if lever.rpartition(".")[2] == "feedback_noise")
    return any(policy[lever] > own.get(lever, p.feedback_noise) for lever in noises)


def hides_reasons(setup: Setup, policy: Policy) -> bool:
    """Whether it newly tells the declined nothing, or keeps a field out of their reasons."""
    return any(
        (value in NO_REASONS if lever == "explanation" else lever.endswith(".disclose") and not value)
        and value != present_value(setup, lever)
        for lever, value in policy.items()
    )
