"""A number as a spreadsheet's format shows it. openpyxl gives the format, and does not apply it."""

import re
from decimal import ROUND_HALF_UP, Decimal

# Quoted text, a bracket, an escape, padding with its character, or one character.
_TOKEN = re.compile(r'"[^"]*"|\[[^\]]*\]|[\\_*].|.', re.DOTALL)
_PLACES = ("0", "#", "?")
# General, text, fractions and powers of ten. There the number itself is the better answer.
_AS_STORED = {"G", "@", "/", "E", "e"}


def shown(value: float, number_format: str) -> str | float:
    """Raises `ValueError` for a format that has conditions."""
    sections = _sections(number_format)
    if any(token.startswith(("[<", "[>", "[=")) for section in sections for token in section):
        raise ValueError(f"has a number format with conditions ({number_format})")
    # A negative number's own section may show it only in red or in brackets, and zero's may show a dash.
    tokens = sections[0]
    places = [at for at, token in enumerate(tokens) if token in _PLACES]
    if not places or _AS_STORED.intersection(tokens):
        return value
    point = tokens.index(".") if "." in tokens else places[-1] + 1
    whole_places, fraction_places = [at for at in places if at < point], [at for at in places if at > point]
    commas = [at for at, token in enumerate(tokens) if token == "," and at > places[0]]
    thousands_left_out = sum(at > places[-1] for at in commas)

    number = Decimal(f"{value:.15g}").scaleb(2 * tokens.count("%") - 3 * thousands_left_out)
    rounded = number.scaleb(len(fraction_places)).to_integral_value(ROUND_HALF_UP).scaleb(-len(fraction_places))
    whole, _, fraction = f"{abs(rounded):.{len(fraction_places)}f}".partition(".")
    whole = whole.lstrip("0").zfill(sum(tokens[at] == "0" for at in whole_places))
    fraction = fraction.rstrip("0").ljust(sum(tokens[at] == "0" for at in fraction_places), "0")
    if len(commas) > thousands_left_out and whole:
        whole = f"{int(whole):,}"
    if not (whole or fraction):
        whole = "0"

    pieces = list(map(_literal, tokens))
    for at in reversed(whole_places[1:]):
        whole, pieces[at] = whole[:-1], whole[-1:]
    if fraction:
        pieces[point] = f".{fraction}"
    first = min(places[0], point)
    pieces[first] = whole + pieces[first]
    return ("-" if rounded < 0 else "") + "".join(pieces).strip()


def _sections(number_format: str) -> list[list[str]]:
    sections: list[list[str]] = [[]]
    for token in _TOKEN.findall(number_format):
        if token == ";":
            sections.append([])
        else:
            sections[-1].append(token)
    return sections


def _literal(token: str) -> str:
    """What a token shows, whatever the number is."""
    if token.startswith("[$"):  # A currency and its locale, as in [$€-407].
        return token[2:-1].partition("-")[0]
    if token.startswith(("[", "_", "*")) or token in (*_PLACES, ",", "."):
        return ""
    return token.removeprefix("\\").strip('"')
