"""A fitted statsmodels regression for a yes/no outcome, kept as plain coefficients.

The score is a sum of terms, each a coefficient times its factors. A factor is a column, a value for each
level of a category, or arithmetic on columns, which is parsed and never run.
"""

import ast
import itertools
import json
import math
import re
from collections.abc import Iterator
from typing import Any, Literal

import numpy as np
import pandas as pd
from pydantic import BaseModel, FiniteFloat
from scipy.special import expit, ndtr

from gameable.core.arrays import Column, plain
from gameable.core.errors import InputError, first_few
from gameable.core.moves.formulas import Formula
from gameable.core.rules.black_box.layout import numbers
from gameable.data.models.wrapped import Inputs, WrappedModel

MARK = "gameable_logit"
_ARITHMETIC = {
    "I": "({})",
    "log": "log({})",
    "log1p": "log(1 + {})",
    "log10": f"(log({{}}) / {math.log(10)!r})",
    "sqrt": "({} ** 0.5)",
    "square": "({} ** 2)",
    "exp": f"({math.e!r} ** {{}})",
    "minimum": "min({}, {})",
    "maximum": "max({}, {})",
}
_SIGNS = {ast.Add: "+", ast.Sub: "-", ast.Mult: "*", ast.Div: "/", ast.Pow: "**"}
_AS_COLUMN = "Make it a column of the table, and fit the model on that."


class _Factor(BaseModel, extra="forbid"):
    column: str | None = None
    arithmetic: str | None = None
    levels: list[Any] | None = None
    values: list[FiniteFloat] | None = None

    @property
    def reads(self) -> list[str]:
        return re.findall("`(.*?)`", self.arithmetic or "") if self.column is None else [self.column]


class _Term(BaseModel, extra="forbid"):
    coefficient: FiniteFloat
    factors: list[_Factor]


class _Stored(BaseModel, extra="forbid"):
    gameable_logit: Literal[1] = 1
    link: Literal["logit", "probit"]
    inputs: list[str]
    named: bool
    terms: list[_Term]


class LogitModel(WrappedModel):
    """From the JSON that `coefficients_of` gives."""

    file_name = "model.json"

    def __init__(self, content: bytes) -> None:
        self._stored = stored = _Stored.model_validate_json(content)
        super().__init__(content, len(stored.inputs), stored.inputs if stored.named else None)
        factors = [factor for term in stored.terms for factor in term.factors]
        self.known_levels = {each.column: each.levels for each in factors if each.levels}
        self._formulas = {
            each.arithmetic: Formula.parsed(each.arithmetic, stored.inputs, "A term of the model")
            for each in factors
            if each.arithmetic
        }

    def _probability(self, table: Inputs) -> Column:
        return (expit if self._stored.link == "logit" else ndtr)(self.decision_function(table))

    def decision_function(self, table: Inputs) -> Column:
        columns = self._columns(table)
        by_name: dict[Any, pd.Series] = dict(zip(self._stored.inputs, columns, strict=True))
        if blank := [column.name for column in columns if column.hasnans]:
            raise ValueError(f"it gives no score where {blank[0]!r} is blank; fill or drop those rows")
        places: dict[Any, Column] = {}

        def value(factor: _Factor) -> Column:
            if factor.arithmetic:
                return self._formulas[factor.arithmetic].value(lambda name: numbers(by_name[name]))
            if factor.levels is None:
                return numbers(by_name[factor.column])
            if (key := (factor.column, *factor.levels)) not in places:
                places[key] = _places(by_name[factor.column], factor.levels)
            return np.array(factor.values)[places[key]]

        terms = (term.coefficient * math.prod(map(value, term.factors)) for term in self._stored.terms)
        return np.zeros(len(columns[0])) + sum(terms)


def _places(column: pd.Series, levels: list[Any]) -> Column:
    places = pd.Index(levels, dtype=object).get_indexer(pd.Index(column, dtype=object))
    if unknown := column[places < 0].drop_duplicates().tolist():
        raise ValueError(f"it was not fitted on {first_few(map(repr, unknown), 3)} in {column.name!r}")
    return places


def coefficients_of(result: Any) -> bytes:
    """The content of a file for a fitted `Logit`, `Probit` or binomial `GLM`."""
    if not hasattr(result, "params") or not hasattr(result, "model"):
        raise InputError(f"The statsmodels {type(result).__name__} is not fitted. Give the result of fit().")
    model, data = result.model, result.model.data
    link = _link(model)
    if any(np.any(getattr(model, name, None)) for name in ("offset", "exposure")):
        raise InputError(
            "The statsmodels model has an offset, which is no column of the table. Fit it without."
        )
    if not np.isfinite(np.asarray(result.params)).all():
        raise InputError("The statsmodels model has coefficients that are not numbers. Fit it again.")
    from_formula = getattr(model, "formula", None) is not None
    factors = _formula_terms(data) if from_formula else _array_terms(model, len(result.params))
    terms = [
        _Term(coefficient=coefficient * scale, factors=each)
        for coefficient, (scale, each) in zip(np.asarray(result.params), factors, strict=True)
    ]
    inputs = [name for term in terms for factor in term.factors for name in factor.reads]
    # statsmodels calls the columns of an array x1, x2 and so on, even beside an outcome from pandas.
    made_up = all(re.fullmatch(r"x\d+", name) for name in inputs)
    named = from_formula or not made_up or isinstance(data.orig_exog, pd.DataFrame | pd.Series)
    stored = _Stored(link=link, inputs=list(dict.fromkeys(inputs)), named=named, terms=terms)
    content = json.dumps(stored.model_dump(exclude_none=True), indent=1, default=str).encode()
    if from_formula and isinstance(getattr(data, "frame", None), pd.DataFrame):
        if outside := [name for name in stored.inputs if name not in data.frame]:
            raise _unreadable(outside[0])
        _check_same(result, LogitModel(content), data.frame[stored.inputs].dropna())
    return content


def _link(model: Any) -> Any:
    kind = type(model).__name__
    if kind == "GLM":
        family, link = type(model.family).__name__, type(model.family.link).__name__
        kind = link.capitalize() if family == "Binomial" else kind
    if kind not in ("Logit", "Probit"):
        raise InputError(
            f"This statsmodels {type(model).__name__} cannot be read. Give a Logit, a Probit, or a binomial "
            "GLM with one of those links."
        )
    return kind.lower()


def _array_terms(model: Any, count: int) -> Iterator[tuple[float, list[_Factor]]]:
    names = model.exog_names or [f"x{place}" for place in range(count)]  # gone after remove_data
    for place, name in enumerate(map(str, names)):
        if place == model.data.const_idx:
            yield (1.0 if model.exog is None else model.exog[0, place]), []
        else:
            yield 1.0, [_Factor(column=name)]


def _formula_terms(data: Any) -> Iterator[tuple[float, list[_Factor]]]:
    design = getattr(data, "model_spec", None) or getattr(data, "design_info", None)
    if design is None or not hasattr(design, "term_codings"):
        raise InputError(
            "Only formulas that patsy built can be read. Fit the model with "
            'statsmodels.formula.options.formula_engine = "patsy", or on columns with no formula.'
        )
    for part in itertools.chain.from_iterable(design.term_codings.values()):
        options = [
            _factors(design.factor_infos[each], part.contrast_matrices.get(each)) for each in part.factors
        ]
        # In patsy's columns the first factor changes fastest.
        for chosen in itertools.product(*reversed(options)):
            yield 1.0, list(reversed(chosen))


def _factors(about: Any, contrast: Any) -> list[_Factor]:
    code = about.factor.name()
    node = ast.parse(code, mode="eval").body
    if isinstance(node, ast.Call) and ast.unparse(node.func) == "C":
        node = node.args[0]
    column = _column(node)
    if column is None and contrast is None and about.num_columns == 1:
        return [_Factor(arithmetic=_arithmetic(node, code))]
    if column is None or (about.num_columns or 1) > 1:
        raise _unreadable(code)
    if contrast is None:
        return [_Factor(column=column)]
    levels = [plain(each) for each in about.categories]
    return [_Factor(column=column, levels=levels, values=list(each)) for each in contrast.matrix.T]


def _column(node: ast.expr) -> str | None:
    match node:
        case ast.Name(id=name) | ast.Call(func=ast.Name(id="Q"), args=[ast.Constant(value=str(name))]):
            return name
    return None


def _arithmetic(node: ast.expr, code: str) -> str:
    """The node in the grammar of `Formula`."""
    if (column := _column(node)) is not None:
        return f"`{column}`"
    match node:
        case ast.Constant(value=int(value) | float(value)):
            return repr(value)
        case ast.UnaryOp(op=ast.USub(), operand=operand):
            return f"(-{_arithmetic(operand, code)})"
        case ast.BinOp(left=left, op=sign, right=right) if type(sign) in _SIGNS:
            return f"({_arithmetic(left, code)} {_SIGNS[type(sign)]} {_arithmetic(right, code)})"
        case ast.Call(func=ast.Name(id=name) | ast.Attribute(attr=name), args=arguments, keywords=[]):
            if _ARITHMETIC.get(name, "").count("{}") == len(arguments) > 0:
                return _ARITHMETIC[name].format(*(_arithmetic(each, code) for each in arguments))
    raise _unreadable(code)


def _unreadable(code: str) -> InputError:
    return InputError(f"The term {code} of the statsmodels formula cannot be stored as numbers. {_AS_COLUMN}")


def _check_same(result: Any, model: LogitModel, rows: pd.DataFrame) -> None:
    """A name in the formula, such as `log`, may have meant the user's own function."""
    rows = rows[rows.index.isin(result.model.data.row_labels)].head(200).reset_index(drop=True)
    if len(rows) and not np.allclose(result.predict(rows), model.predict_proba(rows)[:, 1], atol=1e-6):
        raise InputError(f"The statsmodels formula calls a function that cannot be stored. {_AS_COLUMN}")
