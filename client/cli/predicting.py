"""`panelforge predict`: a locked model's calls for a new cohort."""

from __future__ import annotations

import json
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated, Any

from typer import Argument, Option

from panelforge.client.cli.analysing import DATA_FLAGS, Matrix, data_from, with_flags
from panelforge.client.model_file import read_model
from panelforge.client.terminal import note, say
from panelforge.core.errors import InputError
from panelforge.core.shards import Document

_READING = (
    *("samples", "label", "group", "classes", "where", "drop_unlabelled", "ignore", "sample_id"),
    *("samples_in", "decimal", "encoding", "worksheet", "samples_worksheet", "layer", "cls_codes"),
)
_SHOWN = ("accuracy", "sensitivity", "specificity", "ppv", "npv", "auc", "ppv_at_prevalence")


def predict(
    model: Annotated[Path, Argument(metavar="MODEL.json", help="A locked model.")],
    matrix: Matrix,
    out: Annotated[Path, Option("--out", metavar="FILE.csv", help="Where the calls go.")],
    prevalence: Annotated[
        float | None,
        Option(metavar="X", min=1e-12, max=1 - 1e-12, help="Give predictive values at this one."),
    ] = None,
    any_scale: Annotated[
        bool, Option("--any-scale", help="Score data that look to be on another scale.")
    ] = False,
    **given: Any,
) -> None:
    from panelforge.client.export.spreadsheet import write_csv
    from panelforge.formats.reader import read_study
    from panelforge.worker.threads import one_thread

    locked, data = read_model(model), data_from(matrix, given)
    inputs = [path for path in (model, matrix, data.samples) if path and path.exists()]
    if out.is_dir() or (out.exists() and any(out.samefile(path) for path in inputs)):
        raise InputError(f"--out {out} is a folder or one of the inputs; name a new CSV file.")
    study = read_study(data, grid=locked.grid, features=locked.inputs, training=False)
    with one_thread():
        prediction = locked.predict(study, prevalence=prevalence, any_scale=any_scale)
    for sentence in (*study.notes, *prediction.notes):
        note(sentence)
    beside = out.with_suffix(".measures.json")
    try:
        out.parent.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(dir=out.parent) as folder:
            write_csv([prediction.calls], Path(folder, out.name))
            Path(folder, out.name).replace(out)
        if prediction.measures is not None:
            beside.write_text(json.dumps(prediction.measures, indent=2) + "\n", encoding="utf-8")
    except OSError as error:
        raise InputError(f"Cannot write {out}: {error.strerror}") from None
    counts = prediction.calls["predicted"].value_counts().sort_index()
    say("Calls: " + ", ".join(f"{count} {name}" for name, count in counts.items()) + ".")
    if prediction.measures is not None:
        _say_measures(prediction.measures)
    note(f"Wrote {out}" + ("." if prediction.measures is None else f" and {beside}."))


def _say_measures(measures: Document) -> None:
    from panelforge.methods.measures import Measure

    positive = f", with {measures['positive']} as positive" if measures["positive"] else ""
    say(f"On {measures['samples']} labelled samples that the model has not seen{positive}:")
    for name in (name for name in _SHOWN if name in measures):
        say(f"  {name:<12} {Measure(*(measures[name + end] for end in ('', '_low', '_high')))}")
    chance = measures["chance"]
    say(f"Always calling the largest class scores {chance['majority']:.1%}; P = {chance['p']:.2g}.")


with_flags(predict, [flag for flag in DATA_FLAGS if flag.name in _READING])
