"""Splitting delimited text into a grid of cells."""

import csv
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.csv

from gameable.core.errors import InputError, counted
from gameable.data.files import decode
from gameable.data.tables import limits as table_limits
from gameable.data.tables.formats.grids import SAMPLE_ROWS, Grid, find_header, is_number_like

# In order of preference: a comma or a space is the likelier to be part of a cell.
_SEPARATORS = "\t;|,"
_SAMPLE_CHARACTERS = 2_000_000
_MAX_LINE_CHARACTERS = 5_000_000
_LEAST_REGULARITY = 0.2
_BATCH_CELLS = 500_000
_BLOCK_BYTES = 1 << 22
_EXCEL_HINT = re.compile(r'"?sep=([\t;|,:^~ ])"?[,;]*\n', re.IGNORECASE)
_OTHER_FORMAT = re.compile(r'\s*(\[\s*[\[{]|\{\s*"|<\?xml|<!doctype|<html|<table)', re.IGNORECASE)


@dataclass(frozen=True)
class _Dialect:
    separator: str
    # Any run of spaces and tabs is one separator, so a cell cannot be empty.
    aligned: bool = False

    def reader(self, text: str, *, strict: bool) -> Any:
        lines = (match[0] for match in re.finditer(r"[^\n]*\n|[^\n]+", text))
        if self.aligned:
            lines = (line.replace("\t", " ").strip() + "\n" for line in lines)
        skip_spaces = self.aligned or (self.separator != " " and f'{self.separator} "' in text)
        return csv.reader(lines, delimiter=self.separator, skipinitialspace=skip_spaces, strict=strict)

    def sample(self, text: str) -> list[tuple[list[str], int]]:
        """The first records, each with the number of its last line."""
        records = []
        reader = self.reader(text[: text.find("\n", _SAMPLE_CHARACTERS) + 1 or None], strict=False)
        try:
            for row in islice(reader, SAMPLE_ROWS):
                records.append((row, reader.line_num))
        except csv.Error:
            pass  # The full reading reports it with its line.
        return records


def read_delimited(content: bytes, source: str, notes: list[str]) -> Grid:
    if len(content) > table_limits.MAX_ROWS:
        # Halved, because each row may have an empty line after it.
        table_limits.check_shape(content.count(b"\n") // 2 - SAMPLE_ROWS, 1, source)
    text, encoding = decode(content, source)
    if not encoding.startswith("UTF"):
        notes.append(f"The file is not UTF-8 and was read as {encoding}; check its accented letters.")
    if _OTHER_FORMAT.match(text):
        raise InputError(f"{source} is JSON, HTML or XML. Save the table as CSV, xlsx or Parquet.")
    if text.endswith("\n\n") or not text.endswith("\n"):
        text = text.rstrip("\n") + "\n"
    _refuse_endless_lines(text, source)
    if hint := _EXCEL_HINT.match(text):
        dialect, text = _Dialect(hint[1]), text[hint.end() - 1 :]
    else:
        dialect = _detect_dialect(text)
    text = _without_spaces_after_quotes(text, dialect.separator)
    sample = dialect.sample(text)
    rows = [row for row, _ in sample]
    table_limits.check_shape(0, _usual_width(rows)[0], source)
    names, first = find_header(rows, source, notes)
    header_line = sample[first - 1][1] if first else 0
    body = "".join(text.split("\n", header_line)[header_line:])
    del text  # It may be hundreds of megabytes.
    if _omits_index_name(names, rows[first:], body, dialect):
        names = ["", *names]
    line_count, empty_lines = body.count("\n"), len(re.findall("\n\n", body))  # quicker than `count`
    table_limits.check_shape(line_count - empty_lines - SAMPLE_ROWS, len(names), source)
    columns = _split_regular(body, dialect, len(names), line_count)
    if columns is None:
        columns, lines, short = _split_irregular(body, dialect, len(names), header_line, source, notes)
    else:
        lines, short = np.arange(line_count) + header_line + 1, []
    return Grid(names, columns, lines, source, dialect.separator, short=short)


def _refuse_endless_lines(text: str, source: str) -> None:
    for start in range(0, len(text), _MAX_LINE_CHARACTERS):
        if text.find("\n", start, start + _MAX_LINE_CHARACTERS) < 0:
            raise InputError(
                f"{source} has a line of millions of characters, beyond the limit for a table's row. "
                "Check that it is the right file."
            )


def _usual_width(rows: list[list[str]]) -> tuple[int, float]:
    """The commonest number of cells in a row, and the share of rows that have it."""
    widths = Counter(len(row) for row in rows if any(cell.strip() for cell in row))
    if not widths:
        return 0, 0.0
    width = max(widths, key=lambda each: (widths[each], each))
    return width, widths[width] / widths.total()


def _detect_dialect(text: str) -> _Dialect:
    """The dialect under which most rows have one and the same number of cells."""
    marks = [_Dialect(separator) for separator in _SEPARATORS]
    spaces = [_Dialect(" ", aligned=True), _Dialect(" ")]
    rows = {dialect: [row for row, _ in dialect.sample(text) if row] for dialect in (*marks, *spaces)}
    regularity = {dialect: _regularity(sample) for dialect, sample in rows.items()}
    marked, spaced = (max(dialects, key=regularity.__getitem__) for dialects in (marks, spaces))
    width, _ = _usual_width(rows[spaced])
    if width > 1 and regularity[spaced] > regularity[marked]:
        # Names show whether a comma separates cells or decimals. Tabs are lost in splitting at spaces.
        names = next(row for row in rows[spaced] if len(row) >= width - 1)
        marks_names = marked.separator == "\t" or marked.separator in "".join(names)
        if not marks_names or regularity[marked] < _LEAST_REGULARITY:
            return spaced
    return marked if regularity[marked] else _Dialect(",")


def _regularity(rows: list[list[str]]) -> float:
    # Titles are single cells under the right separator, and may outnumber the rows of a short table.
    split = [row for row in rows if len(row) > 1]
    return _usual_width(split)[1] * len(split) / len(rows) if split else 0.0


def _without_spaces_after_quotes(text: str, separator: str) -> str:
    mark = re.escape(separator)
    if separator == " " or '"' not in text or not re.search(rf'" +[{mark}\n]', text):
        return text
    return re.sub(rf'(?<![^{mark}\n]) *("(?:[^"]|"")*+") *(?=[{mark}\n])', r"\1", text)


def _omits_index_name(names: list[str], rows: list[list[str]], body: str, dialect: _Dialect) -> bool:
    """R, and pandas when it prints, start each row with a row name that has no cell in the header."""
    rows = [row for row in rows if row]
    return (
        (dialect.separator in " \t" or body.startswith('"'))
        and all(len(row) == len(names) + 1 for row in rows)
        and any(row[-1].strip() for row in rows)
        and len({row[0] for row in rows}) == len(rows)
    )


def _split_regular(body: str, dialect: _Dialect, width: int, line_count: int) -> list[pa.ChunkedArray] | None:
    """The columns, quickly, if each line is one full row."""
    if dialect.aligned:
        if any(gap in body for gap in ("  ", "\t", " \n", "\n ")) or body.startswith(" "):
            return None
    elif dialect.separator != " " and '"' in body and f'{dialect.separator} "' in body:
        return None
    if '"' in body and body.count('"') % 2:
        return None
    names = [str(position) for position in range(width)]
    try:
        columns = pyarrow.csv.read_csv(
            pa.BufferReader(body.encode()),
            pyarrow.csv.ReadOptions(column_names=names, block_size=_BLOCK_BYTES, use_threads=False),
            pyarrow.csv.ParseOptions(
                delimiter=dialect.separator, newlines_in_values='"' in body, ignore_empty_lines=False
            ),
            pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string()), check_utf8=False),
        ).columns
        return columns if len(columns[0]) == line_count else None
    except pa.ArrowInvalid:
        return None


def _split_irregular(
    body: str, dialect: _Dialect, width: int, header_line: int, source: str, notes: list[str]
) -> tuple[list[pa.ChunkedArray], np.ndarray, list[int]]:
    """The columns, each row's line and those that end early, where rows are ragged or cells span lines."""
    lines: list[int] = []
    short: list[int] = []
    lone: list[int] = []
    writes_empty_ends = False

    def full_rows() -> Iterator[list[str]]:
        nonlocal writes_empty_ends
        after_gap = False
        for row, line in _records(body, dialect, header_line, source, notes):
            # Words after an empty line are a heading, which spaces have split.
            if (
                after_gap
                and dialect.separator == " "
                and row
                and len(row) != width
                and not any(map(is_number_like, row))
            ):
                row = [" ".join(row), *[""] * (width - 1)]
            after_gap = not any(row)
            filled = sum(bool(cell.strip()) for cell in row) if len(row) != width else width
            if len(row) > width and any(cell.strip() for cell in row[width:]):
                if not row[0].startswith("#"):
                    raise _wrong_width(source, line, len(row), width)
                row = [dialect.separator.join(row)]
            if filled and len(row) < width:
                if dialect.separator == " ":
                    raise _wrong_width(source, line, len(row), width)
                (short if len(row) > 1 else lone).append(line)
            writes_empty_ends |= len(row) == width and not row[-1] and any(row)
            lines.append(line)
            yield row[:width] + [""] * (width - len(row))

    chunks: list[list[pa.Array]] = [[] for _ in range(width)]
    rows = full_rows()
    while batch := list(islice(rows, _BATCH_CELLS // width)):
        table_limits.check_shape(len(lines) // 2, width, source)
        for chunk, cells in zip(chunks, zip(*batch, strict=True), strict=True):
            chunk.append(pa.array(cells, pa.large_string()))
    if short and writes_empty_ends:
        raise InputError(
            f"{source}, line {short[0]} has fewer cells than the {width} column names, so it is unclear "
            "which are missing. Give it a separator for every empty cell."
        )
    columns = [pa.chunked_array(chunk, pa.large_string()) for chunk in chunks]
    return columns, np.array(lines), short + lone


def _records(
    body: str, dialect: _Dialect, header_line: int, source: str, notes: list[str]
) -> Iterator[tuple[list[str], int]]:
    """Each record with the number of its first line."""
    reader = dialect.reader(body, strict=True)
    line, spanning = header_line + 1, []
    try:
        for row in reader:
            yield row, line
            if header_line + reader.line_num > line:
                spanning.append(line)
            line = header_line + reader.line_num + 1
    except csv.Error as error:
        raise InputError(
            f"{source}, line {line} has a misplaced or unclosed quotation mark, or an overlong cell "
            f'({error}). Inside a quoted cell, write a quotation mark as "".'
        ) from None
    if spanning:
        notes.append(f"Quoted text spans lines in {counted(len(spanning), 'row')}, from line {spanning[0]}.")


def _wrong_width(source: str, line: int, cells: int, width: int) -> InputError:
    return InputError(
        f"{source}, line {line} has {counted(cells, 'cell')}, but there are {width} column names. "
        "Put a cell that holds the separator in double quotes, and write NA for a missing one."
    )
