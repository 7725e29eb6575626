"""The quick way to split a file gives what the careful way gives, notes and errors too."""

import random

import pytest
from pandas.testing import assert_frame_equal

from gameable.core.errors import InputError
from gameable.data.files import decode
from gameable.data.tables.formats import delimited
from gameable.data.tables.reading import read_table_bytes

KINDS = [
    lambda rng: str(rng.randint(-50, 5000)),
    lambda rng: repr(rng.gauss(0, 100)),
    lambda rng: f"{rng.uniform(1, 9):.3f}",
    lambda rng: f"{rng.randint(0, 9)}.0",
    lambda rng: rng.choice(["", "NA", "7", "12"]),
    lambda rng: rng.choice(["yes", "no"]),
]
ODD_CELLS = [
    *("", "NA", "nan", "NAN", "-", "(null)", "inf", "1e999", "1e3", "007", "0x10", "+2", "-0", " 5", "5 "),
    *("2.5", "1.200", '"1,5"', "$5", "5%", "x", "Total", "# note", "9007199254740993", '"a\nb"', "1.#IND"),
]


def drawn_file(rng):
    kinds = rng.choices(KINDS, k=rng.randint(1, 4))
    names = [rng.choice([f"c{place}"] * 8 + ["", "NA"]) for place in range(len(kinds))]
    rows = [[kind(rng) for kind in kinds] for _ in range(60)]
    for _ in range(rng.randint(0, 2)):
        rows[rng.choice([0, 30, 59])][rng.randrange(len(kinds))] = rng.choice(ODD_CELLS)
    if rng.random() < 0.4:
        blanks = [""] * (len(kinds) - 1)
        extra = rng.choice([names, ["", *blanks], ["# note", *blanks], ["Total", *rows[1][1:]]])
        rows.insert(rng.choice([0, 30, 60]), extra)
    separator = rng.choice(",;\t")
    return "".join(separator.join(row) + "\n" for row in [names, *rows]).encode()


def outcome(content):
    try:
        table = read_table_bytes(content, "people")
    except InputError as error:
        return None, str(error)
    return table.frame, (table.notes, table.refusals)


def test_both_ways_of_splitting_agree(monkeypatch):
    rng = random.Random(0)
    files = [drawn_file(rng) for _ in range(120)]
    monkeypatch.setattr(delimited, "_BLOCK_BYTES", 700)
    typed = [outcome(content) for content in files]
    assert sum(frame is not None for frame, _ in typed) > len(files) / 2
    monkeypatch.setattr(delimited, "_split_regular", lambda *_: None)
    for content, (frame, words) in zip(files, typed, strict=True):
        tidied, expected = outcome(content)
        assert words == expected, content
        if frame is not None:
            assert_frame_equal(frame, tidied, check_exact=True)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-32", "cp1252"])
def test_short_tables_of_symbols_are_decoded_exactly(encoding):
    rng = random.Random(0)
    cells = ["Köln", "€", "é", "£5", "-0.25", "x", "“a”", "\u00a0", "$1", "%", "?", "Größe", "#N/A"]
    cells += ["北京", "Москва", "😀", "−1"] if encoding != "cp1252" else []
    for _ in range(60):
        some = rng.sample(cells, rng.randint(1, 4))
        rows = [";".join(rng.choices(some, k=2)) for _ in range(rng.choice([1, 30]))]
        text = "\n".join(["a;b", *rows, ""])
        assert decode(text.encode(encoding), "people")[0] == text
