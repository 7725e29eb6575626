"""Names stay readable: long ones can be told apart, and other scripts are drawn or their lack is noted."""

from matplotlib.figure import Figure
from matplotlib.font_manager import findfont, get_font

from gameable.views.style import every_script, label


def test_long_names_that_differ_at_the_end_can_be_told_apart():
    labels = {
        label(f"{'balance of all revolving accounts ' * 3}{months} months ago") for months in (1, 2, 12)
    }
    assert len(labels) == 3
    assert {len(each) for each in labels} == {48}


def test_a_letter_is_drawn_in_a_font_that_has_it_or_noted():
    figure = Figure()
    title = figure.suptitle("ᶁ")  # in the STIX fonts that come with matplotlib, but not in DejaVu Sans
    with every_script(figure):
        assert get_font(findfont(title.get_fontfamily()[-1])).get_char_index(ord("ᶁ"))
        assert len(figure.texts) == 1
    title.set_text("\U00016fe1")  # hardly any font has it
    with every_script(figure):
        assert "NUSHU characters. Install a font" in figure.texts[-1].get_text()
    assert figure.texts == [title]
