"""Which samples take part, and each one's class, group and batch."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from difflib import SequenceMatcher
from itertools import combinations

from panelforge.core.errors import InputError, listing, suggestion
from panelforge.formats.matrix import Axis, Matrix, Reading, option
from panelforge.formats.names import LABEL_TITLE, NUISANCE_TITLE, clean, find_column, fold

_UNKNOWN = frozenset(["", "NA", "N/A", "n/a", "#N/A", "NaN", "nan", "?", "null", "NULL"])
_MOST_CLASSES_TO_COMPARE = 200


def candidate_labels(samples: Axis, reading: Reading) -> list[str]:
    """The columns called class or label, or else all that divide the samples into classes."""
    free = [title for title in samples.details if fold(title) not in reading.requested]
    if named := [title for title in free if LABEL_TITLE.fullmatch(fold(title))]:
        return named
    return [
        title
        for title in free
        if not NUISANCE_TITLE.fullmatch(fold(title))
        and 2 <= len(set(samples.details[title]) - _UNKNOWN) <= len(samples) // 2
        and not title.endswith("(%)")
    ]


def choose_label(matrix: Matrix, place: str, reading: Reading, *, required: bool) -> str | None:
    if wanted := reading.options.label:
        return find_column(wanted, matrix.rows.details, option("label"), place)
    candidates = [matrix.label] if matrix.label else candidate_labels(matrix.rows, reading)
    if len(candidates) == 1:
        reading.note(f"Took the classes from {candidates[0]!r}; {option('label')} names another.")
        return candidates[0]
    if candidates:
        message = (
            f"Several columns of {place} could hold the classes: {listing(map(repr, candidates))}. "
            f"Name one with {option('label')}."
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
        unknown = [name for name, cell in zip(samples.ids, cells, strict=True) if cell in _UNKNOWN]
        if unknown and options.drop_unlabelled:
            reading.note(f"Set aside {len(unknown):,} samples with no {title}: {listing(unknown)}.")
            _keep(matrix, cells, set(cells) - _UNKNOWN)
            flow.append(("with a class", len(samples)))
        elif unknown and training:
            raise InputError(
                f"{place} gives no {title} (empty or NA) for {listing(unknown)}. Fill it in, set "
                f"such samples aside with {option('drop_unlabelled')}, "
                f"or list the classes in {option('classes')}."
            )
        else:
            samples.details[title] = ["" if cell in _UNKNOWN else cell for cell in cells]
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


def _spelling(name: str) -> str:
    folded = re.sub(r"[\s_]+", " ", unicodedata.normalize("NFKC", name).casefold())
    return re.sub(r"^(\d+)\.0$", r"\1", folded).rstrip(". ")


def _is_slip(rare: str, common: str, *, once: bool) -> bool:
    """Whether one name looks like a mistyping of another, as `stage II` of `stage III` does not."""
    rare, common = _spelling(rare), _spelling(common)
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
            setting = option("classes" if only is None else "where")
            raise InputError(
                f"{place}: the {title} of {where} is {rare!r}, but {many} samples have "
                f"{common!r}. Correct the spelling"
                + (
                    f", or if both are meant, list every class in {setting}."
                    if only is None
                    else "."
                )
            )


def choose_positive(labels: Sequence[str], reading: Reading, *, training: bool) -> str | None:
    classes, wanted = sorted(set(labels) - {""}), reading.options.positive
    if wanted is not None and training:
        _require_values([clean(wanted)], labels, option("positive"), "class")
        if len(classes) != 2:
            raise InputError(
                f"{option('positive')} is for two classes, but there are {len(classes)}: "
                f"{listing(classes)}. Choose two with {option('classes')}."
            )
    if len(classes) != 2:
        return None
    return clean(wanted) if wanted and clean(wanted) in classes else classes[-1]


def complete_column(samples: Axis, key: str, place: str, reading: Reading) -> list[str] | None:
    """The column that the option `group` or `batch` names. Every sample needs a value."""
    wanted = getattr(reading.options, key)
    if wanted is None:
        return None
    title = find_column(wanted, samples.details, option(key), place)
    cells = samples.details[title]
    if blank := [name for name, cell in zip(samples.ids, cells, strict=True) if cell in _UNKNOWN]:
        raise InputError(f"{place} gives no {title} for {listing(blank)}. Fill it in.")
    spelt: dict[str, str] = {}
    for cell in cells:
        if spelt.setdefault(_spelling(cell), cell) != cell:
            raise InputError(
                f"{place} has both {spelt[_spelling(cell)]!r} and {cell!r} as a {title}. "
                "Spell them alike, or plainly apart."
            )
    return cells
