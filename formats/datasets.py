"""The papers' public studies, fetched from OpenML into a cache. Light to import."""

import json
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from panelforge.core.errors import InputError, PanelforgeError, suggestion

OPENML = "https://www.openml.org"


@dataclass(frozen=True)
class Dataset:
    openml_id: int
    samples: int
    features: int
    credit: str
    training_samples: int = 0
    """Where the paper has a split, its training set is this many first rows."""


DATASETS = {
    "gcm": Dataset(1106, 190, 16_063, "14 tumour types; Ramaswamy et al. 2001", 144),
    "golub": Dataset(1104, 72, 7_129, "ALL and AML; Golub et al. 1999"),
    "ovarian": Dataset(
        45098, 253, 15_154, "Serum spectra; Petricoin et al., a later set than 2002"
    ),
}


def default_cache() -> Path:
    import pooch

    return Path(pooch.os_cache("panelforge")) / "datasets"


def is_cached(name: str, cache: Path) -> bool:
    return all((cache / name / file).is_file() for file in ("expression.csv.gz", "samples.csv"))


def fetch(name: str, cache: Path, server: str = OPENML) -> Path:
    """The folder that holds the study's `expression.csv.gz` and `samples.csv`."""
    if name not in DATASETS:
        raise InputError(f"There is no data set {name!r}. {suggestion(name, DATASETS)}")
    folder = cache / name
    if not is_cached(name, cache):
        folder.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(dir=folder) as scratch:
            draft = Path(scratch)
            arff, label = _download(name, server, draft)
            for file in _convert(name, arff, label, draft):
                file.replace(folder / file.name)
    return folder


def _download(name: str, server: str, folder: Path) -> tuple[Path, str | None]:
    """The ARFF file, checked against OpenML's own checksum, and its class attribute."""
    import pooch

    def get(address: str, checksum: str | None, file: str) -> Path:
        downloader = pooch.HTTPDownloader(timeout=60)
        return Path(pooch.retrieve(address, checksum, file, folder, downloader=downloader))

    pooch.get_logger().setLevel("WARNING")
    address = f"{server.rstrip('/')}/api/v1/json/data/{DATASETS[name].openml_id}"
    try:
        entry = json.loads(get(address, None, "entry.json").read_bytes())["data_set_description"]
        arff = get(entry["url"], f"md5:{entry['md5_checksum']}", f"{name}.arff")
    except (OSError, ValueError, LookupError, TypeError) as error:
        # The library's own message repeats the address, which may hold a password.
        reason = "its checksum is wrong" if "MD5" in str(error) else type(error).__name__
        raise PanelforgeError(
            f"Could not fetch {name} (OpenML {DATASETS[name].openml_id}): {reason}. Nothing was "
            "kept. An ARFF file downloaded by hand can be read as it is."
        ) from None
    return arff, entry.get("default_target_attribute")


def _convert(name: str, arff: Path, label: str | None, folder: Path) -> list[Path]:
    import pandas as pd

    from panelforge.formats.reader import read_study
    from panelforge.formats.spec import DataSpec

    expected, study = DATASETS[name], read_study(DataSpec(matrix=arff, label=label))
    if study.values.shape != (expected.samples, expected.features):
        raise PanelforgeError(
            f"{name} should have {expected.samples} samples and {expected.features:,} features, "
            f"but has {len(study.samples)} and {len(study.features):,}. Nothing was kept."
        )
    sheet = pd.DataFrame({"sample": study.samples, "label": study.labels})
    if expected.training_samples:
        sheet["split"] = [
            "train" if row < expected.training_samples else "test" for row in sheet.index
        ]
    matrix = pd.DataFrame(study.values.T, list(study.features), list(study.samples))
    files = [folder / "expression.csv.gz", folder / "samples.csv"]
    matrix.to_csv(
        files[0], index_label="feature", compression={"method": "gzip", "compresslevel": 1}
    )
    sheet.to_csv(files[1], index=False)
    return files
