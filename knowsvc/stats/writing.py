"""How shares and counts are written, in the report and in the live view alike."""

UNDEFINED = "–"


def percent(share: float | None) -> str:
    """Whole percents, except that rounding never turns "some" into none, or "most" into all."""
    if share is None:
        return UNDEFINED
    if 0 < share < 0.01:
        return "<1%"
    if 0.99 < share < 1:
        return ">99%"
    return f"{share:.0%}"


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
