"""`panelforge predict`: a locked model's calls for a new cohort."""

from __future__ import annotations

from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Annotated, Any, Literal

from typer import Argument, Option

from panelforge.client.cli.analysing import DATA_FLAGS, Matrix, data_from, with_flags
from panelforge.client.model_file import read_model, score, training_file
from panelforge.client.terminal import note, say
from panelforge.core.errors import InputError, listing
from panelforge.core.measure import TITLES

if TYPE_CHECKING:
    from panelforge.tasks.evaluation.summary import Performance

_NOT_READING = (
    *("positive", "covariates", "batch", "spectra", "platform", "interactions", "ontology"),
    *("holdout_matrix", "holdout_samples", "holdout_annotation", "holdout_names"),
    *("gene_sets", "gene_set_id", "citations", "citation_id"),
)
_NOT_SHOWN = ("top", "high_confidence", "low_confidence")


def predict(
    model: Annotated[Path, Argument(metavar="MODEL.json", help="A locked model.")],
    matrix: Matrix,
    out: Annotated[Path, Option("--out", metavar="FILE.csv", help="Where the results go.")],
    adjust: Annotated[
        Literal["cohort", "none"],
        Option(
            help="cohort: align the samples together to the training scale, without their outcome."
        ),
    ] = "none",
    prevalence: Annotated[
        float | None,
        Option(
            metavar="X",
            min=1e-12,
            max=1 - 1e-12,
            help="Restate risks and predictive values for this one.",
        ),
    ] = None,
    allow_absent: Annotated[
        bool, Option("--allow-absent", help="Score without a few features, using any stand-ins.")
    ] = False,
    any_scale: Annotated[
        bool, Option("--any-scale", help="Score data that look to be on another scale.")
    ] = False,
    **given: Any,
) -> None:
    from panelforge.client.export.spreadsheet import write_csv
    from panelforge.tasks.evaluation.conclusion import performance
    from panelforge.tasks.locked.model import Scoring

    locked, data = read_model(model), data_from(matrix, given)
    named = (model, training_file(model), matrix, data.samples, data.annotation)
    inputs = [path for path in named if path and path.exists()]
    if out.is_dir() or (out.exists() and any(out.samefile(path) for path in inputs)):
        raise InputError(f"--out {out} is a folder or one of the inputs; name a new CSV file.")
    scoring = Scoring(adjust == "cohort", any_scale, allow_absent, prevalence)
    scored = score(locked, data.matrix, None, data, scoring)
    for sentence in (*scored.study.notes, *scored.notes, *scored.cautions):
        note(sentence)
    table, measured = scored.table(), performance(locked, scored)
    beside = out.with_suffix(".measures.json")
    try:
        out.parent.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(dir=out.parent) as folder:
            write_csv([table], Path(folder, out.name))
            Path(folder, out.name).replace(out)
        if measured is not None:
            beside.write_text(measured.model_dump_json(indent=2) + "\n", encoding="utf-8")
    except OSError as error:
        raise InputError(f"Cannot write {out}: {error.strerror}") from None
    for column, title in (("predicted", "Calls"), ("risk_group", "Risk groups")):
        if column in table and column in scored.outcome.vocabulary:
            counts = table[column].value_counts().sort_index()
            say(f"{title}: {listing((f'{count} {name}' for name, count in counts.items()), 50)}.")
    if measured is not None:
        _say_measures(measured)
    note(f"Wrote {out}" + ("." if measured is None else f" and {beside}."))


def _say_measures(found: Performance) -> None:
    positive = f", with {found.positive} as positive" if found.positive else ""
    say(f"On {found.samples} samples of known outcome that the model has not seen{positive}:")
    for name, title in TITLES.items():
        if name in found.measures and not name.startswith(_NOT_SHOWN):
            say(f"  {title:<26} {found.measures[name].written(name)}")
    if found.chance.majority is not None:
        majority, p = found.chance.majority, found.chance.p
        say(f"Always calling the largest class scores {majority:.1%}; P = {p:.2g}.")


with_flags(predict, [flag for flag in DATA_FLAGS if flag.name not in _NOT_READING])
