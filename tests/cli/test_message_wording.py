"""One message, as each front door says it."""

import pytest

import gameable
from gameable.cli import main
from gameable.core.errors import reworded, without_typed_advice

NAMES = {"fp_loss": "Loss", "cutoff": "Cutoff", "label": "--label"}


@pytest.mark.parametrize(
    ("message", "expected"),
    [
        ("Check `cutoff`, with fp_loss = 2.", "Check Cutoff, with Loss = 2."),
        ("cutoff must be below 1, like any cutoff.", "Cutoff must be below 1, like any cutoff."),
        ("The label column 'fp_loss' isn't `label`.", "The label column 'fp_loss' isn't --label."),
        ("Cannot read data/fp_loss or fp_loss.csv.", "Cannot read data/fp_loss or fp_loss.csv."),
    ],
)
def test_a_parameter_is_renamed_but_not_a_plain_word_a_column_or_a_file(message, expected):
    assert reworded(message, NAMES) == expected


def test_advice_that_needs_a_command_line_is_left_out_and_the_cause_never():
    message = "`guessed` is amiss (--set a=1). Give --model FILE. Edit `guessed`. Check `cutoff`."
    assert without_typed_advice(message, ["guessed"]) == "`guessed` is amiss. Check `cutoff`."


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["audit", "{}"], "Say which column holds the outcome, with --label."),
        (["run", "--set", "data={}"], "with `label`. The table has: x, y. (--set label=VALUE)"),
    ],
)
def test_an_error_names_the_flag_of_the_command_that_was_run(arguments, words, tmp_path, capsys):
    (table := tmp_path / "t.csv").write_text("x,y\n1.5,0\n2.5,1\n")
    with pytest.raises(SystemExit, match="2"):
        main([*(each.format(table) for each in arguments), "--out", str(tmp_path / "out")])
    assert words in capsys.readouterr().err


def test_blank_amounts_get_a_note(tmp_path):
    (table := tmp_path / "t.csv").write_text("x,loan,y\n1.5,10,0\n2.5,,1\n0.5,30,0\n3.5,20,1\n")
    notes = gameable.run(data=table, label="y", favorable=1, amount="loan").notes
    assert "The amount 'loan' is blank in 1 row. Such a loan counts as the median." in notes
