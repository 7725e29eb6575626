"""Telling identifiers from quantities, and a lender's own row keys from numbers that identify a person."""

import re
from collections.abc import Hashable

import numpy as np
import pandas as pd

from gameable.data.tables.column_names import named_as_quantity, words
from gameable.data.tables.columns import distinct_values, is_numeric

# Names are matched as lower-case words with spaces between them, such as "loan nr check".
_ID = r"ids?|uu?id|guid|pk|ident(ifier|ifiant|ificador|ificativo|ification|ificacion)?|kennung|rownames"
_NUMBER = r"no|nr|nbr|nro|num|number|nummer|numero|key|ref|reference|serial|cod|code|codigo|codice"
_OWNER = (
    r"cust(omer)?|client[eai]?|app(l|licant|lication)?|acc(t|ount)?|member|borrower|user|case|loan|contract"
    r"|record|row|kunden?|antrags?|vertrags?|konto|kredit|dossier|contrat|compte|pret|demande|contrat[ot]o?"
    r"|cuenta|conta|solicitud|prestamo|pratica|klant|klienta?|policy|agreement|facility|file|order"
)
_ANY_ID = re.compile(rf"\b(({_OWNER})?({_ID})|id({_OWNER}))\b")
_NUMBERED = re.compile(
    rf"\b(({_OWNER}) ?({_NUMBER})|({_NUMBER}) ?(de |du )?({_OWNER})|\w*(nummer|nr))\b|^({_NUMBER}|index|row)$"
)
_PLAIN_KEY = re.compile(rf"(({_OWNER}|{_ID}|{_NUMBER}|index|sk|curr|de|du) ?)+")
# Some of these are made of a plain key's words: "ID number" is what many countries call the national one.
_PERSONAL = re.compile(
    r"\b(ssn|sin|tin|itin|ein|nin|nino|nric|nid|tfn|bsn|nir|dni|nie|nif|cpf|cnpj|curp|rfc|rut|cuit|pesel|cnp"
    r"|pan|aadha+r|iban|bvn|tckn|hkid|cedula|e ?mail|(tele)?(phone|fon[oe]?)|mobile"
    r"|social (security|insurance)"
    r"|\w*(passport|reisepass|passeport|pasaporte|passaport[eo]|paspoort|ausweis)|codice fiscale"
    r"|national insurance|driv(er|ers|er s|ing) licen[cs]e|(id|identity) card)"
    rf"({_ID}|{_NUMBER})?\b"
    r"|\b(national|nat|tax|taxpayer|fiscal|vat|gov|government|citizen|resident|personal|identity|document|card"
    rf"|licen[cs]e|pass|steuer\w*|person|sozialversicherungs?|sv) ?({_ID}|{_NUMBER})\b"
    rf"|\b({_NUMBER}|{_ID}) (de )?(fiscale?|nacional|national|securite sociale|documento)\b"
    rf"|^({_ID}) ?({_NUMBER})$"
)
# An e-mail address, and the forms of a US social security number, an IBAN, and UK and Spanish numbers.
_PERSONAL_CELL = re.compile(
    r"\S+@\S+\.\w+|\d{3}-\d\d-\d{4}|[A-Z]{2}\d\d[A-Z\d ]{11,38}|[A-Z]{2}\d{6}[A-D]|\d{8}-?[A-Z]"
)
_MANY = 200
_LEAST_ROWS = 100  # in which values alone can show an identifier
_EXPECTED_REPEATS = 20
_SHORTEST, _LONG = 1e5, 1e8  # numbers that are issued to people have six digits, and most have nine


def named_as_id(name: Hashable) -> bool:
    """`customer_id` is one, and `days_id_publish` is not."""
    own = words(name)
    ends = own if not named_as_quantity(name) else own[:1] + own[-1:]
    return any(_ANY_ID.fullmatch(word) for word in ends)


def is_identifier(column: pd.Series) -> bool:
    """By its name or by its values. A column with few values is a code or a count, whatever it is called."""
    name, values = column.name, column.dropna() if column.hasnans else column
    if not _many_whole_or_text(values):
        return False
    if named_as_id(name) or is_personal(column):
        return True
    if named_as_quantity(name):
        return False
    # "customer number" is an identifier; "number of loans" and "price index" are quantities.
    numbered = bool(_NUMBERED.search(" ".join(words(name))))
    return numbered or (is_numeric(values) and _issued(values.to_numpy(dtype=float)))


def is_personal(column: pd.Series) -> bool:
    """Whether it identifies people outside the lender, as a national, tax or passport number does."""
    named = _PERSONAL.search(" ".join(words(column.name))) and not named_as_quantity(column.name)
    if is_numeric(column):
        return bool(named and _many_whole_or_text(column.dropna()) and column.median() >= _SHORTEST)
    values = column.dropna()
    shaped = sum(bool(_PERSONAL_CELL.fullmatch(str(cell))) for cell in values.head(_LEAST_ROWS))
    return bool(named or 2 * shaped > min(len(values), _LEAST_ROWS)) and _many_whole_or_text(values)


def is_row_key(column: pd.Series) -> bool:
    """Whether it is plainly the lender's own key, such as `customer_id`. In doubt it is not."""
    values, name = column.dropna(), " ".join(words(column.name))
    if not (_PLAIN_KEY.fullmatch(name[:60]) and is_identifier(column) and values.is_unique):
        return False
    if is_personal(column) or pd.api.types.infer_dtype(values) not in ("integer", "floating", "string"):
        return False
    # A lender counts its keys up. Long numbers that lie far apart were issued by someone else.
    digits = values.astype(str).str.extract(r"^[A-Za-z]{0,2}(\d[\d ./-]*)[A-Za-z]?$")[0].dropna()
    numbers = digits.str.replace(r"\.0$|\D", "", regex=True).astype(float)
    return not numbers.max() - numbers.min() > max(_LONG, 1000 * len(values))


def _many_whole_or_text(values: pd.Series) -> bool:
    if is_numeric(values) and (values.head(_LEAST_ROWS).astype(float) % 1).any():
        return False
    return len(distinct_values(values.head(_MANY * 50))) > min(_MANY, len(values) / 2)


def _issued(numbers: np.ndarray) -> bool:
    """Whether whole numbers look handed out, not measured."""
    # The first few nearly always settle it.
    if len(numbers) < _LEAST_ROWS or not all(pd.Index(some).is_unique for some in (numbers[:1000], numbers)):
        return False
    low, first, third, high = np.quantile(numbers, (0, 0.25, 0.75, 1))
    if low < 0 or np.ptp(np.diff(np.sort(numbers))) == 0:  # an even grid of values, as an experiment has
        return False
    same_length = len(f"{low:.0f}") == len(f"{high:.0f}") and low >= _LONG
    # Measurements this close together would repeat, and they thin out towards their ends.
    crowded = len(numbers) ** 2 / (4 * (third - first)) > _EXPECTED_REPEATS
    evenly_spread = first >= _SHORTEST and third - first > 0.45 * (high - low)
    return bool(same_length or crowded or evenly_spread)
