"""What a column's name says about it: a code, a trait, the loan asked for, or a figure out of reach."""

import re
import unicodedata
from collections.abc import Hashable
from typing import NamedTuple

_COUNT_WORDS = frozenset({"num", "number", "count", "cnt", "times", "anzahl"})
_QUANTITY_WORDS = _COUNT_WORDS | {"n", "years", "yrs", "months", "days", "time", "income", "amount", "per"}
_CODE_WORDS = frozenset(
    {
        *("code", "cd", "type", "category", "cat", "class", "status", "flag", "purpose", "reason", "method"),
        *("channel", "segment", "branch", "store", "dealer", "product", "occupation", "industry", "sector"),
        *("country", "state", "city", "fips", "naics", "sic", "mcc", "aus"),
    }
)


class Hint(NamedTuple):
    """What a name suggests, in words that finish "its name suggests ..."."""

    meaning: str
    fixed: bool
    doubtful: bool = False


_PAST = Hint("a record of the past", fixed=True, doubtful=True)
_DATE = Hint("a date", fixed=True)
# Each is matched against whole words of the name, and the first that matches counts.
_HINTS = {
    Hint("a personal trait", fixed=True): (
        r"age|aged|sex|gender|race|ethnic(ity)?|nationality|citizen(ship)?|religion|birth(year|date|day)?"
        r"|born|dob|yob|marital|married|marriage|dependa?e?nts|children|kids|disability|foreign|zip(code)?"
        r"|postcode|postal|(lebens)?alter|geschlecht|famges|familienstand|geburts\w+|kinder(zahl)?|gastarb\w*"
        r"|staatsangehoe?rigkeit|nationalitae?t|plz|sexe|genre|naissance|nationalite|enfants|matrimoniale?"
        r"|edad|sexo|genero|nacimiento|nacionalidad|hijos|civil|raza|idade|leeftijd"
    ),
    Hint("a past event", fixed=True): (
        r"past|pastdue|prior|prev|previous|ever|delinq\w*|delq\w*|derog\w*|late|overdue|arrears|dpd|missed"
        r"|default(s|ed)?|bankrupt\w*|charge(d)? ?offs?|writ(e|ten) ?offs?|collections?|recover(y|ies)"
        r"|pub(lic)? rec(ords?)?|liens|judge?ments?|ccjs?|foreclos\w+|repossess\w+|n?inq|[ie]nquir(y|ies)"
        r"|oldest|earliest|clage|mo sin|(m|mths|months|days) since|in file|pdays|poutcome|campaign"
        r"|req credit bureau"
    ),
    Hint("a figure of the area", fixed=True): (
        r"tract|census|msa|ffiec|county|neighbou?rhood|district|region(al)?|population|social circle"
    ),
    Hint("a figure of the market", fixed=True): (
        r"euribor|libor|sofr|gdp|cpi|hpi|vix|inflation|macro|treasury|fed funds|emp var|nr employed"
        r"|(unemployment|prime|base|exchange|policy|market) (rate|index)|^unemployment$|unrate|^unemp?$"
        r"|(price|conf|confidence) (idx|index)"
    ),
    _DATE: (
        r"^(year|month|day|quarter|week|hour)$|weekday|day of (the )?(week|month)|vintage|date|timestamp"
        r"|(activity|application|issue|origination|calendar|fiscal) (year|month|day|quarter|hour)"
    ),
    _PAST: r"hist|history|historical",
    Hint("a figure from after the decision, to `exclude`", fixed=True, doubtful=True): (
        r"(re)?paid (total|principal|interest)|(total|principal|interest) (re)?paid|pymnt|prncp|total rec"
    ),
    Hint("a figure of the area", fixed=True, doubtful=True): r"^(area|local|state|city|national) \w+",
    Hint("a price that the lender sets", fixed=True, doubtful=True): r"(int|interest) rate|rate spread|^apr$",
    Hint("a limit that a lender sets", fixed=False, doubtful=True): r"limit",
    Hint("a score that someone else gives", fixed=False, doubtful=True): (
        r"fico|vantage|schufa|(credit|bureau|risk) score|risk estimate|external|ext source|rating|grade"
    ),
    Hint("a length of time, which only waiting improves", fixed=False, doubtful=True): (
        r"seniority|tenure|since|yoj|emp(loyment)? (length|years)|(years|months|days) (at|in|with|employed)"
        r"|working years|account length|experience"
    ),
    Hint(
        "nothing", fixed=False, doubtful=True
    ): r"^(\w|var|col|column|feat|feature|attr|attribute|unnamed)?$",
}
_PATTERNS = {hint: re.compile(rf"(?<!\w)(?:{pattern})(?!\w)") for hint, pattern in _HINTS.items()}
CODE = Hint("a code", fixed=True)
_PERIOD = Hint("a figure of an earlier period, which can no longer improve", fixed=False, doubtful=True)
_SERIES = Hint("one of a series, perhaps of past months, which cannot improve", fixed=False, doubtful=True)
# How names such as `accounts_opened_24m` and `BILL_AMT3` end.
_LOOKS_BACK = re.compile(r"(\d|last)[ _.]?(m|mo|mths|months?|y|yrs?|years?|d|days)$", re.IGNORECASE)
_NUMBERED = re.compile(r"[^\W\d][ _.]?\d\d?$")
_MONEY_WORDS = frozenset(
    {"income", "inc", "salary", "revenue", "turnover", "amount", "amt", "balance", "bal"}
)
_MEASURE_WORDS = _MONEY_WORDS | {
    *("amnt", "price", "value", "debt", "assets", "savings", "limit", "pay", "payment", "benefit", "bill"),
    *("cost", "expenses", "rent", "wage", "sales", "total", "years", "months", "days", "of", "per", "count"),
    *("score", "einkommen", "betrag", "revenu", "montant", "ingresos", "importe", "monto", "renda", "valor"),
}
_YEAR_WORDS = frozenset({"year", "yr", "fy", "yyyy", "jahr", "baujahr", "annee", "ano", "anno", "jaar"})

# The loan asked for. Every word of the name must be listed, which `long_term_debt` and `other_loans` are not.
_LOAN = (
    r"loan|credit|mortgage|funded|financed?|request(ed)?|req|applied|asked|desired|application|app|repayment"
    r"|orig(inal)?|sanctioned|disbursed|approved|granted"
    r"|(kredit|darlehen)s?|pret|emprunt|demandee?|prestamo|credito|solicitado|emprestimo|lening"
)
_SIZE_OR_TERM = (
    r"amount|amnt|amt|principal|term|tenor|duration|maturity|instal+ments?|annuity|betrag|ho(e)?he|laufzeit"
    r"|montant|duree|importe|monto|plazo|cuotas|prazo|importo|durata|bedrag|looptijd"
)
_ONLY_OF_A_LOAN = r"size|sum|summe|value|valor|length|period|tenure|months|years|dauer"
_FILLER = (
    r"in|of|for|de|du|del|n|no|num|number|inv|month(s|ly)?|mths|years?|days|monate|mois|meses|usd|eur|gbp"
)
_LOAN_PART = re.compile(rf"({_LOAN})?({_SIZE_OR_TERM}|{_ONLY_OF_A_LOAN})|{_LOAN}|{_FILLER}|time")
_ASKED_FOR = re.compile(
    rf"({_SIZE_OR_TERM})\b|({_LOAN}) ?(size|sum|summe|value|tenure|period|dauer)|loan (length|months|years)"
    rf"|valor (de )?({_LOAN})|^(loan|time)$"
)

_ROW_WEIGHT = re.compile(
    r"((sample|sampling|samp|smp|survey|case|row|record|obs|observation|freq|frequency|design|final|fnl|pop"
    r"|population|person|hh|household|inverse|ri|stichproben|fall|p|f) ?)?"
    r"(weights?|weighting|wts?|wgts?|wght|gewicht(ung)?|poids|peso|ponderation|ponderador|ipw|expansion)"
    r"( (factor|var|final|sample|muestral))?|hochrechnungsfaktor"
)
_PERHAPS_ROW_WEIGHT = frozenset({"w", "freq", "count"})


def hint_of(name: Hashable, *, whole: bool) -> Hint | None:
    """`whole` is whether the column holds whole numbers, as codes are."""
    own = words(name)
    found = next((hint for hint, pattern in _PATTERNS.items() if pattern.search(" ".join(own))), None)
    if found is not None and found.meaning == "a personal trait":
        return found
    coded = bool(own) and own[-1] in _CODE_WORDS and _QUANTITY_WORDS.isdisjoint(own)
    if whole and (coded or "code" in own):
        return CODE
    if found is None and _LOOKS_BACK.search(str(name)):
        return _PAST if whole and _MONEY_WORDS.isdisjoint(own) else _PERIOD  # a count of events, or a sum
    if found is None and whole and not _YEAR_WORDS.isdisjoint(own) and not named_as_quantity(name):
        return _DATE
    return _SERIES if found is None and _NUMBERED.search(str(name)) else found


def named_as_count(name: Hashable) -> bool:
    return not _COUNT_WORDS.isdisjoint(words(name))


def named_as_quantity(name: Hashable) -> bool:
    return not _MEASURE_WORDS.isdisjoint(words(name))


def named_as_loan(name: Hashable) -> bool:
    """Whether it is the size, term or instalment of the loan that is asked for."""
    own = words(name)
    return all(_LOAN_PART.fullmatch(word) for word in own) and bool(_ASKED_FOR.search(" ".join(own)))


def named_as_weight(name: Hashable, *, few_values: bool) -> bool:
    """A name as vague as `w` counts only for a column with `few_values`."""
    text = " ".join(words(name))
    return bool(_ROW_WEIGHT.fullmatch(text)) or (few_values and text in _PERHAPS_ROW_WEIGHT)


def words(name: Hashable) -> list[str]:
    """The lower-case words of `customerID`, `AGE_YEARS` or `Âge`, without accents."""
    letters = "".join(c for c in unicodedata.normalize("NFKD", str(name)) if not unicodedata.combining(c))
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])", " ", letters)
    return re.findall(r"[^\W\d_]+", spaced.lower())
