"""Fonts for the characters that the style's own font lacks, such as Chinese, Japanese and Korean."""

from functools import cache

from matplotlib import font_manager
from matplotlib.artist import Artist
from matplotlib.text import Text


def keep_glyphs(artist: Artist) -> None:
    """Give each text in `artist` installed fonts to fall back on, if it needs them. No global setting changes."""
    for text in artist.findobj(Text):
        if text.get_text().isascii():
            continue
        own = font_manager.findfont(text.get_fontproperties())
        needed = (_family_with(letter) for letter in text.get_text() if not _has(own, letter))
        text.set_fontfamily(list(dict.fromkeys([*text.get_fontfamily(), *filter(None, needed)])))


def _has(path: str, letter: str) -> bool:
    return not letter.isprintable() or bool(font_manager.get_font(path).get_char_index(ord(letter)))


@cache
def _family_with(letter: str) -> str | None:
    # Matplotlib's Last Resort font has a box for every character.
    names = {
        font.name
        for font in font_manager.fontManager.ttflist
        if font.weight == 400 and "Last Resort" not in font.name
    }
    for name in sorted(names, key=lambda name: ("Sans" not in name, "Mono" in name, name)):
        if _has(font_manager.findfont(font_manager.FontProperties(family=[name])), letter):
            return name
    return None
