"""How these stores were made. They are what users hold, so they are never made again.

    python -m tests.released.stores.make PYTHON

PYTHON is that of an installation of release 0.1.0. Each store has a finished job of each analysis
and a job with one shard done. `exports.zip` has the files that the release exported from both,
and what its `jobs --json` printed for each.
"""

import lzma
import subprocess
import sys
import tempfile
from pathlib import Path
from zipfile import ZIP_LZMA, ZipFile

import numpy as np
import pandas as pd

from tests.servers import Postgres

HERE = Path(__file__).parent
DATA = '[data]\nmatrix = "colon study.csv"\nsamples = "sheet.csv"\nlabel = "outcome"'
FINISHED = {
    "markers": "[markers]\npermutations = 200",
    "validate": "[validate]\nrepeats = 3",
    "search": "[search]\nsize = 3\npopulation = 20\ngenerations = 4\nouter_folds = 3",
    "cluster": "[cluster]",
}
UNFINISHED = "seed = 2\n[markers]\npermutations = 300\n[validate]\nrepeats = 2"
ONE_SHARD = """
import sys
from panelforge.scheduler.settings import Settings
from panelforge.storage import database, ledger
from panelforge.worker.runner import Runner
store = database.Store(sys.argv[1])
Runner(store, Settings(sys.argv[1])).execute(ledger.claim_next(store, sys.argv[2], "host:1", 600))
"""


def write_study(folder):
    values = np.random.default_rng(0).normal(8, 1, size=(30, 20))
    values[:4, ::2] += 2
    samples = [f"p{number}" for number in range(20)]
    genes = pd.Index([f"g{number}" for number in range(30)], name="gene")
    pd.DataFrame(values.round(2), genes, samples).to_csv(folder / "colon study.csv")
    sheet = pd.DataFrame({"sample": samples, "outcome": ["récidive", "free"] * 10})
    sheet.to_csv(folder / "sheet.csv", index=False)


def fill(python, folder, store):
    """Run the jobs, and return what the release says of them."""

    def call(*arguments):
        return subprocess.check_output([python, *arguments], cwd=folder, text=True).strip()

    def panelforge(*arguments):
        return call("-m", "panelforge", *arguments, "--store", store)

    folder.mkdir()
    write_study(folder)
    for name, text in FINISHED.items():
        (folder / "job.toml").write_text(f"{text}\n{DATA}")
        panelforge("run", "job.toml", "--out", f"out/{name}", "--workers", "1")
    (folder / "job.toml").write_text(f"{UNFINISHED}\n{DATA}")
    call("-c", ONE_SHARD, store, panelforge("submit", "job.toml"))
    out = folder / "out"
    files = sorted(path for path in out.rglob("*") if path.suffix in (".csv", ".json"))
    exports = {str(path.relative_to(out)): path.read_bytes() for path in files}
    return exports, panelforge("jobs", "--json")


def main(python):
    with tempfile.TemporaryDirectory() as name, Postgres() as server:
        sqlite, url = Path(name, "store.sqlite"), server.new_database()
        exports, listed = fill(python, Path(name, "a"), str(sqlite))
        again, listed_again = fill(python, Path(name, "b"), url)
        assert again == exports
        options = ["--no-owner", "--no-privileges", "--rows-per-insert=1000"]
        dump = subprocess.check_output([server.programs / "pg_dump", *options, url])
        (HERE / "postgresql.sql.xz").write_bytes(lzma.compress(dump))
        (HERE / "store.sqlite.xz").write_bytes(lzma.compress(sqlite.read_bytes()))
    exports |= {"jobs-sqlite.json": listed, "jobs-postgresql.json": listed_again}
    with ZipFile(HERE / "exports.zip", "w", ZIP_LZMA) as archive:
        for name, content in exports.items():
            archive.writestr(name, content)


if __name__ == "__main__":
    main(sys.argv[1])
