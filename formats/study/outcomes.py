"""Times to an event, measured values and covariates, from sheets as clinicians keep them."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa

from panelforge.core.errors import InputError, listing
from panelforge.formats.matrix import Axis, Matrix, Reading, Values, option
from panelforge.formats.names import as_text, clean, fold, is_unknown, spelling
from panelforge.formats.study.selection import drop_unknown
from panelforge.formats.tables.numbers import NumberReader

_NUMBER = re.compile(r"[+−-]?[.,]?\d[\d.,'’\s]*([eE][+-]?\d+)?")
_THOUSANDS = re.compile(r"[+−-]?[1-9]\d{0,2}([.,]\d{3})+")
_HAPPENED = re.compile(
    r"1(\.0+)?( ?[:=].*)?|y(es)?|t(rue)?|dead|deceased|died|death|event|relapsed?"
    r"|recurr(ed|ence)|progress(ed|ion)|recurred/progressed|metastasis"
)
_CENSORED = re.compile(
    r"0(\.0+)?( ?[:=].*)?|no?|f(alse)?|alive|living|censor(ed)?"
    r"|no[ -](event|relapse|recurrence|progression|metastasis)"
    r"|(disease|event|relapse|recurrence|progression)[ -]?free"
)


def numbers_in(samples: Axis, title: str, place: str, reading: Reading) -> Values:
    """A column as numbers, NaN where unknown. Its decimal mark need not be the matrix's."""
    cells = ["" if is_unknown(cell) else cell for cell in samples.details[title]]
    marked = [cell for cell in cells if "," in cell or "." in cell]
    decimal = reading.options.decimal if all(map(_THOUSANDS.fullmatch, marked)) else None
    if not any("," in cell for cell in marked):
        decimal = decimal or "point"
    column = replace(reading, options=reading.options.replace(decimal=decimal))
    numbers = NumberReader(place, column).read(
        pa.array(cells, pa.string()), lambda at: f"{place}: the {title} of {samples.ids[at]}"
    )
    for at in np.flatnonzero(np.isinf(numbers))[:1]:
        raise InputError(f"{place}: the {title} of {samples.ids[at]} is infinite. Give a number.")
    return numbers


def settle_outcome(
    matrix: Matrix, titles: Sequence[str], place: str, reading: Reading, *, training: bool
) -> list[tuple[str, int]]:
    """Set aside or refuse the samples with no time, event or value."""
    count = len(matrix.rows)
    for title in titles:
        drop_unknown(matrix, title, place, reading, training=training)
    return [("with an outcome", len(matrix.rows))] if len(matrix.rows) < count else []


def read_follow_up(
    samples: Axis, time: str, event: str, place: str, reading: Reading, *, training: bool
) -> tuple[list[float], list[bool]]:
    """A sample whose event is unknown has no time either."""
    times = numbers_in(samples, time, place, reading)
    if negative := [samples.ids[at] for at in np.flatnonzero(times < 0)]:
        raise InputError(
            f"{place} gives a negative {time} for {listing(negative)}. "
            "Follow-up is counted from 0: correct it, or leave it empty if it is unknown."
        )
    cells = samples.details[event]
    known = {cell for cell in cells if not is_unknown(cell)}
    happened = _meaning_an_event(known, event, place, reading, training=training)
    if training and not happened:
        raise InputError(
            f"{place}: no sample had the event, since every {event} is {listing(sorted(known))}. "
            f"If that means an event, say so with {option('event_value')}."
        )
    times = np.where([cell in known for cell in cells], times, np.nan)
    return times.tolist(), [cell in happened for cell in cells]


def _meaning_an_event(
    known: set[str], title: str, place: str, reading: Reading, *, training: bool
) -> set[str]:
    shown = listing(map(repr, sorted(known)))
    if stated := {spelling(clean(value)) for value in reading.options.event_value}:
        found = {cell for cell in known if spelling(cell) in stated}
        # Another cohort may code its events in the usual way; all ones may be 1/2 coding.
        if found or (not training and known <= {"1"}):
            return found
        if training:
            raise InputError(f"{option('event_value')}: {title} holds only {shown}.")
    happened = {cell for cell in known if _HAPPENED.fullmatch(spelling(cell))}
    censored = {cell for cell in known if _CENSORED.fullmatch(spelling(cell))}
    coded = all(re.fullmatch(r"[01](\.0)?|y|n|yes|no|t|f|true|false", spelling(c)) for c in known)
    if coded and known and "censor" in fold(title):
        raise InputError(
            f"{place}: {title} holds {shown}, and may mark either the censored samples or the "
            f"events. Name the value that means an event with {option('event_value')}."
        )
    if known - happened - censored:
        raise InputError(
            f"{place}: {title} holds {shown}, and it is not plain which of them mean that the "
            f"event happened. Name those with {option('event_value')}; the rest are then censored."
        )
    return happened


def read_responses(
    samples: Axis, title: str, place: str, reading: Reading, *, training: bool
) -> list[float]:
    responses = numbers_in(samples, title, place, reading)
    if training and np.ptp(responses) == 0:
        raise InputError(f"{place}: every sample's {title} is {responses[0]:g}.")
    return list(responses.tolist())


def read_covariate(samples: Axis, title: str, place: str, reading: Reading) -> list[str]:
    """Numbers as `float` reads them, or categories each spelt one way; "" where unknown."""
    cells = ["" if is_unknown(cell) else cell for cell in samples.details[title]]
    known = list(filter(None, cells))
    numbers = list(filter(_NUMBER.fullmatch, known))
    # Stages such as 1, 2, 3a and 3b are categories; ages with one "old" are not.
    if len(numbers) >= (0.5 if len(set(numbers)) > 10 else 0.8) * len(known):
        return as_text(numbers_in(samples, title, place, reading))
    usual: dict[str, str] = {}
    for cell, _ in Counter(known).most_common():
        if usual.setdefault(spelling(cell), cell) != cell:
            reading.note(f"{place}: read the {title} {cell!r} as {usual[spelling(cell)]!r}.")
    return [cell and usual[spelling(cell)] for cell in cells]
