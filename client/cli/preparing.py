"""The commands that come before a job: inspect, init and datasets."""

import os
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from panelforge.client.cli.analysing import DATA_FLAGS, EVERYDAY, Matrix, data_from, with_flags
from panelforge.client.spec_flags import tables_from
from panelforge.client.terminal import note, say
from panelforge.core.errors import InputError
from panelforge.formats import datasets as public


def inspect(matrix: Matrix, **given: Any) -> None:
    from panelforge.client.cli.inspection import describe
    from panelforge.formats.reader import read_study

    data = data_from(matrix, given)
    say("\n".join(describe(read_study(data, needs_labels=False))))


with_flags(inspect, DATA_FLAGS)


def init(
    job_file: Annotated[Path, Argument(metavar="JOB.toml", help="The file to write.")] = Path(
        "job.toml"
    ),
    matrix: Annotated[Path | None, Option(metavar="FILE", help="The matrix file.")] = None,
    analyses: Annotated[
        str, Option(metavar="NAME,...", help="The analyses to include.")
    ] = "markers,validate,search,cluster",
    **given: Any,
) -> None:
    from panelforge.client.cli.template import job_file as template

    data = tables_from(DATA_FLAGS, given)["data"]
    for key, path in (("matrix", matrix), ("samples", data.get("samples"))):
        if path is not None:
            absolute = Path(path).is_absolute()
            data[key] = path if absolute else os.path.relpath(path, job_file.parent)
    if matrix is None:
        data = {"matrix": "expression.csv", "samples": "samples.csv"} | data
    text = template(job_file.name, data, analyses.replace(",", " ").split())
    try:
        with job_file.open("x", encoding="utf-8") as file:
            file.write(text)
    except FileExistsError:
        raise InputError(f"{job_file} exists already. Give another name.") from None
    except (FileNotFoundError, NotADirectoryError, PermissionError) as error:
        raise InputError(f"Cannot write {job_file}: {error.strerror}.") from None
    note(f"Wrote {job_file}. Check its [data] table, then: panelforge run {job_file} --out results")


with_flags(init, [flag for flag in DATA_FLAGS if flag.name in EVERYDAY])


def datasets(
    name: Annotated[
        str | None, Argument(metavar="NAME", help="The study to fetch. Default: list them.")
    ] = None,
    cache: Annotated[
        Path | None,
        Option(metavar="DIR", envvar="PANELFORGE_DATASETS", help="Default: the user's cache."),
    ] = None,
    server: Annotated[
        str, Option(metavar="URL", envvar="PANELFORGE_OPENML", help="OpenML, or a mirror of it.")
    ] = public.OPENML,
) -> None:
    cache = cache or public.default_cache()
    if name is not None:
        say(str(public.fetch(name, cache, server)))
        return
    for key, dataset in public.DATASETS.items():
        place = f"  ({cache / key})" * public.is_cached(key, cache)
        say(f"{key:8} {dataset.samples:4} × {dataset.features:6,}  {dataset.credit}{place}")
    note("Fetch one with: panelforge datasets NAME")
