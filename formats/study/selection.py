"""Which column is the outcome, which samples take part, and each one's class."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from difflib import SequenceMatcher
from itertools import combinations

from panelforge.core.errors import InputError, listing, suggestion
from panelforge.formats.matrix import Axis, Matrix, Reading, option
from panelforge.formats.names import (
    BATCH_TITLE,
    LABEL_TITLE,
    NUISANCE_TITLE,
    PATIENT_TITLE,
    clean,
    find_column,
    fold,
    is_unknown,
    spelling,
)
from panelforge.formats.tables.numbers import looks_numeric

_MOST_CLASSES_TO_COMPARE = 200
_OTHER_OUTCOMES = f"{option('time')} and {option('event')}, or {option('value')}"
_REFERENCE = re.compile(
    r"controls?|ctrls?|ctl|ctr|cntrl|con|healthy|hc|nc|cn|hd|normals?|norm|benign|adjacent|wt|wild"
    r"|wildtype|untreated|unaffected|uninfected|unexposed|unstimulated|vehicle|veh|dmso|mock|sham"
    r"|placebo|naive|parental|scrambled?|baseline|reference|ref|negative|neg|absent|without|free"
    r"|no|not|non|none|false|never|non(tumou?r|cancer|malignant|diseased?)\w*|0(\.0+)?|[-−]"
)


def candidate_labels(samples: Axis, reading: Reading) -> list[str]:
    """The columns called class or label, or else all that divide the samples into classes."""
    taken = reading.named_columns
    free = [title for title in samples.details if fold(title) not in taken]
    if named := [title for title in free if LABEL_TITLE.fullmatch(fold(title))]:
        return named
    # ISA-Tab, as MetaboLights uses it, says which columns the study varied.
    free = [title for title in free if fold(title).startswith("factor value ")] or free
    return [
        title
        for title in free
        if not any(
            kind.fullmatch(fold(title)) for kind in (NUISANCE_TITLE, PATIENT_TITLE, BATCH_TITLE)
        )
        and 2 <= sum(not is_unknown(c) for c in set(samples.details[title])) <= len(samples) // 2
        and not title.endswith("(%)")
    ]


def choose_outcome(
    matrix: Matrix, place: str, reading: Reading, *, training: bool, required: bool
) -> dict[str, str]:
    """The title of each column of the outcome, by its key: label, time and event, or value."""
    options, columns = reading.options, matrix.rows.details
    named = {key: name for key in ("time", "event", "value") if (name := getattr(options, key))}
    if named:
        if not training and not set(map(fold, named.values())) <= set(map(fold, columns)):
            return {}
        return {key: find_column(name, columns, option(key), place) for key, name in named.items()}
    if training and not (options.label or options.classes or options.positive or matrix.label):
        titled = {fold(title): title for title in columns}
        rivals = set(map(fold, candidate_labels(matrix.rows, reading)))
        for keys in ({"time", "event"}, {"value"}):
            if rivals <= keys <= set(titled) and _is_measured(columns[titled[max(keys)]]):
                found = {key: titled[key] for key in sorted(keys, reverse=True)}
                reading.note(
                    f"Took the outcome from {' and '.join(map(repr, found.values()))}; "
                    f"{option('label')} names classes instead."
                )
                return found
    title = _choose_label(matrix, place, reading, required=required)
    return {} if title is None else {"label": title}


def _is_measured(cells: Sequence[str]) -> bool:
    """Whether a column holds numbers that are too many, or too rarely repeated, to be classes."""
    counts = Counter(cell for cell in cells if not is_unknown(cell))
    if len(counts) <= 5 or not all(map(looks_numeric, counts)):
        return False
    alone = sum(count == 1 for count in counts.values())
    return len(counts) > 30 or len(counts) * 2 > counts.total() or (len(counts) > 10 and alone > 2)


def _refuse_measurements(cells: Sequence[str], title: str, place: str) -> None:
    if _is_measured(cells):
        raise InputError(
            f"{place}: {title} holds {len(set(cells)):,} different numbers, which are no classes. "
            f"Name a follow-up time or a measured outcome with {_OTHER_OUTCOMES}. "
            f"If they are classes, list them in {option('classes')}."
        )


def drop_unknown(
    matrix: Matrix, title: str, place: str, reading: Reading, *, training: bool, remedy: str = ""
) -> bool:
    """Refuse, blank or set aside the samples with no outcome; say whether any was set aside."""
    samples = matrix.rows
    cells = samples.details[title]
    words = set(filter(is_unknown, set(cells)))
    unknown = [name for name, cell in zip(samples.ids, cells, strict=True) if cell in words]
    if unknown and reading.options.drop_unlabelled:
        if len(unknown) == len(cells):
            raise InputError(f"{place} gives no {title} for any sample.")
        reading.note(f"Set aside {len(unknown):,} samples with no {title}: {listing(unknown)}.")
        _keep(matrix, cells, set(cells) - words)
        return True
    if unknown and (training or reading.second):
        shown = " or ".join(word or "empty" for word in sorted(words))
        raise InputError(
            f"{place} gives no {title} ({shown}) for {listing(unknown)}. Fill it in, or set "
            f"such samples aside with {option('drop_unlabelled')}{remedy}."
        )
    samples.details[title] = ["" if cell in words else cell for cell in cells]
    return False


def _choose_label(matrix: Matrix, place: str, reading: Reading, *, required: bool) -> str | None:
    if wanted := reading.options.label:
        return find_column(wanted, matrix.rows.details, option("label"), place)
    candidates = [matrix.label] if matrix.label else candidate_labels(matrix.rows, reading)
    if reading.first_label in candidates:
        return reading.first_label
    if len(candidates) == 1:
        reading.note(f"Took the classes from {candidates[0]!r}; {option('label')} names another.")
        return candidates[0]
    if candidates:
        message = (
            f"Several columns of {place} could hold the classes: {listing(map(repr, candidates))}. "
            f"Name one with {option('label')}, or another outcome with {_OTHER_OUTCOMES}."
        )
        if required:
            raise InputError(message)
        reading.note(message)
    return None


def _keep(matrix: Matrix, cells: Sequence[str], values: Iterable[str]) -> None:
    wanted = set(values)
    matrix.keep_rows([at for at, cell in enumerate(cells) if cell in wanted])


def _require_values(values: Iterable[str], cells: Sequence[str], setting: str, title: str) -> None:
    present = set(cells)
    for value in values:
        if value not in present:
            hint = suggestion(value, sorted(present))
            raise InputError(f"{setting}: no sample has {value!r} as its {title}. {hint}")


def filter_samples(matrix: Matrix, place: str, reading: Reading) -> list[tuple[str, int]]:
    """Apply `where`, and return the count after each step."""
    flow = []
    for wanted, listed in reading.options.where.items():
        title = find_column(wanted, matrix.rows.details, option("where"), place)
        cells, values = matrix.rows.details[title], [clean(value) for value in listed]
        _require_values(values, cells, option("where"), title)
        chosen = set(values)
        _refuse_near_misses(cells, matrix.rows.ids, title, place, only=chosen)
        _keep(matrix, cells, values)
        if not len(matrix.rows):
            raise InputError(f"{option('where')} lists no value for {title}.")
        step = f"{title} is {' or '.join(values)}"
        reading.note(f"Kept the {len(matrix.rows):,} of {len(cells):,} samples whose {step}.")
        flow.append((f"whose {step}", len(matrix.rows)))
    return flow


def settle_classes(
    matrix: Matrix, title: str, place: str, reading: Reading, *, training: bool
) -> list[tuple[str, int]]:
    """Keep the chosen classes and refuse doubtful labels; return the count after each step."""
    options, samples, flow = reading.options, matrix.rows, []
    cells = samples.details[title]
    if options.classes is not None:
        chosen = {clean(name) for name in options.classes}
        if training:
            _require_values(sorted(chosen), cells, option("classes"), title)
        _refuse_near_misses(cells, samples.ids, title, place, only=chosen)
        _keep(matrix, cells, chosen)
        if len(samples) < len(cells):
            others = listing(name or "(none)" for name in sorted(set(cells) - chosen))
            reading.note(
                f"Set aside {len(cells) - len(samples):,} samples in other classes: {others}."
            )
        flow.append(("in the chosen classes", len(samples)))
    else:
        remedy = f", or list the classes in {option('classes')}"
        if drop_unknown(matrix, title, place, reading, training=training, remedy=remedy):
            flow.append(("with a class", len(samples)))
        if training:
            _refuse_measurements(samples.details[title], title, place)
        _refuse_near_misses(samples.details[title], samples.ids, title, place)
    if not len(samples):
        raise InputError(f"No sample of {matrix.name} is left once the classes are chosen.")
    alone = [name for name, count in Counter(samples.details[title]).items() if count == 1]
    if alone and training:
        reading.note(
            f"Classes of one sample, which can be neither tested nor validated: "
            f"{listing(map(repr, alone))}. Choose the others with {option('classes')}."
        )
    return flow


def _is_slip(rare: str, common: str, *, once: bool) -> bool:
    """Whether one name looks like a mistyping of another, as `stage II` of `stage III` does not."""
    rare, common = spelling(rare), spelling(common)
    if rare == common:
        return True
    if min(len(rare), len(common)) < 4 or max(len(rare), len(common)) > 200:
        return False
    edits = [
        edit for edit in SequenceMatcher(None, rare, common).get_opcodes() if edit[0] != "equal"
    ]
    changed = "".join(rare[a:b] + common[c:d] for _, a, b, c, d in edits)
    if len(changed) > 2 or not changed.isalpha() or set(changed) <= set("ivx"):
        return False
    swapped = sorted(rare) == sorted(common)
    _, start, end, *_ = edits[0]
    inside = start > 0 and end < len(rare) and rare[start - 1].isalpha()
    if once:
        return swapped or inside or len(changed) == 1 or start == 0
    return min(len(rare), len(common)) > 4 and (swapped or (inside and len(changed) == 1))


def _refuse_near_misses(
    cells: Sequence[str], ids: Sequence[str], title: str, place: str, only: set[str] | None = None
) -> None:
    """With `only`, just the slips that would silently leave a sample out of those values."""
    counts = Counter(filter(None, cells))
    for (common, many), (rare, few) in combinations(
        counts.most_common(_MOST_CLASSES_TO_COMPARE), 2
    ):
        if only is not None and (common not in only or rare in only):
            continue
        if _is_slip(rare, common, once=few == 1 < many):
            where = listing(name for name, cell in zip(ids, cells, strict=True) if cell == rare)
            both = f", or if both are meant, list every class in {option('classes')}"
            raise InputError(
                f"{place}: the {title} of {where} is {rare!r}, but {many} samples have "
                f"{common!r}. Correct the spelling{both if only is None else ''}."
            )


def choose_positive(labels: Sequence[str], reading: Reading, *, training: bool) -> str | None:
    classes, wanted = sorted(set(labels) - {""}), reading.options.positive
    if wanted is not None:
        wanted = clean(wanted)
        if wanted in ("True", "False") and wanted not in classes:
            same = ("true", "yes", "1") if wanted == "True" else ("false", "no", "0")
            wanted = next((name for name in classes if spelling(name) in same), wanted)
    if wanted is not None and training:
        _require_values([wanted], labels, option("positive"), "class")
        if len(classes) != 2:
            raise InputError(
                f"{option('positive')} is for two classes, but there are {len(classes)}: "
                f"{listing(classes)}. Choose two with {option('classes')}."
            )
    if len(classes) != 2:
        return None
    if wanted in classes:
        return wanted
    first, last = classes
    if not _is_reference(last, first) or _is_reference(first, last):
        return last
    if training:
        reading.note(f"{first!r} is the positive class; {option('positive')} names the other.")
    return first


def _words(name: str) -> set[str]:
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).casefold()
    return set(re.findall(r"[^\W\d_]+|\d+(?:\.\d+)?|[-−](?!\w)", spaced))


def _is_reference(name: str, other: str) -> bool:
    """Whether a class is named as the one to compare with, by the words that set it apart."""
    own, theirs = _words(name) - _words(other), _words(other) - _words(name)
    negated = {prefix + word for word in theirs for prefix in ("non", "un")}
    return (
        any(map(_REFERENCE.fullmatch, own))
        or not negated.isdisjoint(own)
        or ("low" in own and "high" in theirs)
    )
