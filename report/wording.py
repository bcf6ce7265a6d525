"""Numbers and names as a reader expects them. What is missing is a dash."""

from panelforge.core.measure import TITLES, Measure, written

MISSING = "–"


def _is_missing(value: float | None) -> bool:
    return value is None or value != value


def percent(share: float | None) -> str:
    """Whole percents, except that nothing short of all is written as 100%."""
    return MISSING if share is None or _is_missing(share) else written("accuracy", share)


def number(value: float | None, digits: int = 2) -> str:
    return MISSING if _is_missing(value) else f"{value:z,.{digits}f}".replace("-", "−")


def p_value(p: float | None) -> str:
    return MISSING if _is_missing(p) else f"{p:.2g}"


def interval(name: str, measure: Measure | None) -> str:
    """Such as "0.81 (0.70 to 0.89)", for the measure of that name."""
    if measure is None or _is_missing(measure.value):
        return MISSING
    value, low, high = (written(name, end) for end in measure)
    return f"{value} ({low} to {high})"


def difference(gap: Measure | None) -> str:
    if gap is None or _is_missing(gap.value):
        return MISSING
    return "{:+z.3f} ({:+z.3f} to {:+z.3f})".format(*gap).replace("-", "−")


def capital(text: str) -> str:
    return text[:1].upper() + text[1:]


def title_of(measure: str) -> str:
    return capital(TITLES[measure])


def feature_name(feature: str, symbol: str | None) -> str:
    """Such as "ESR1 (205225_at)"."""
    return f"{symbol} ({feature})" if symbol and symbol != feature else feature
