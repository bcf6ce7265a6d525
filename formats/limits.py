"""How much input is accepted: well above real studies, and refused as soon as it is passed."""

from panelforge.core.errors import InputError

FEATURES = 1_000_000
SAMPLES = 100_000
CELLS = 250_000_000
TEXT_CELLS = 20_000_000
"""In a sample sheet, a feature table or gene sets, where each cell is an object."""
BYTES = 5 * 2**30
"""In one file, after decompression."""
WORKBOOK_BYTES = 2**30
LINE_LENGTH = 32 * 2**20
LINES = 3_000_000
LONG_LINES = 50_000_000
"""In a matrix or a network, either of which may have a line for each pair."""
ARRAY_BYTES = 2**29
"""In one CEL or CDF file, after decompression."""
PROBES = 1_500_000_000
"""Perfect-match probes, summed over the arrays."""
EDGES = 5_000_000
LAST_CYCLE = 45
"""A Ct this late, or a code such as 999, is a well in which nothing was detected."""
CITATION_ROWS = 500_000_000


def check(name: str, count: int, limit: int, unit: str) -> None:
    if count > limit:
        raise InputError(
            f"{name} has more than {limit:,} {unit}, which is the limit. "
            "Cut it down to what the analysis needs."
        )


def check_shape(name: str, rows: int, columns: int) -> None:
    """For a table whose orientation is not known yet."""
    check(name, rows, FEATURES, "rows")
    check(name, columns, FEATURES, "columns")
    check(name, rows * columns, CELLS, "values")
