"""The ways in which people and programs write that a cell has no value."""

# What pandas takes as missing, so that a model fitted after `pd.read_csv` meets the same categories,
# and marks that can be nothing else.
MISSING_ANYWHERE = (
    *("", "NA", "N/A", "n/a", "#N/A", "#N/A N/A", "#NA", "<NA>", "NULL", "null", "None"),
    *("NaN", "nan", "-NaN", "-nan", "1.#IND", "-1.#IND", "1.#QNAN", "-1.#QNAN"),
    *("?", "\\N", "(null)", "N/a", "n.a.", "N.A.", "#NV", "#DIV/0!", "#VALUE!", "#REF!", "#NUM!", "#NAME?"),
)
# In lower case. In a column of text these may be real categories.
MISSING_AMONG_NUMBERS = frozenset(
    {
        *(marker.lower() for marker in MISSING_ANYWHERE),
        *("-", "--", "---", "–", "—", ".", "..", "...", "??", "nil", "missing", "unknown", "(blank)"),
        *("n.a", "n/d", "n.d.", "k.a.", "not available", "not applicable", "#null!", "#wert!"),
    }
)


def marks_missing_number(cell: str) -> bool:
    return cell.lower() in MISSING_AMONG_NUMBERS
