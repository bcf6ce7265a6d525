"""Invented Affymetrix arrays, written in each of the formats. No part of the product is used.

`python -m tests.arrays FOLDER` writes the study that tests/references/rma.R summarises.
"""

import gzip
import struct
import sys
from pathlib import Path

import numpy as np

SIDE, CHIP = 80, "HG-T100A"
SIZES = [11, 16, 20, 1, 2, 30] * 36
PROBE_SETS = [f"{1000 + number}_at" for number in range(len(SIZES))]
PERFECT = np.split(
    np.random.default_rng(0).permutation(np.arange(SIDE**2).reshape(SIDE, SIDE)[::2].ravel()),
    np.cumsum(SIZES),
)[:-1]
"""Each probe set's cells. The mismatch is in the row below."""


def _pairs(cells):
    for atom, cell in enumerate(cells):
        y, x = divmod(int(cell), SIDE)
        target = "ACGT"[cell % 4]
        yield atom, x, y, "TGCA"[cell % 4], target
        yield atom, x, y + 1, target, target


def text_cdf():
    lines = ["[CDF]", "Version=GC3.0", "", "[Chip]", "Name=test", f"Rows={SIDE}", f"Cols={SIDE}"]
    lines += [f"NumberOfUnits={len(SIZES)}", f"MaxUnit={len(SIZES)}", "NumQCUnits=0"]
    lines += ["ChipReference=", ""]
    titles = "X Y PROBE FEAT QUAL EXPOS POS CBASE PBASE TBASE ATOM INDEX CODONIND CODON REGIONTYPE"
    for unit, (name, cells) in enumerate(zip(PROBE_SETS, PERFECT, strict=True), 1):
        counts = [f"NumAtoms={len(cells)}", f"NumCells={2 * len(cells)}"]
        lines += [f"[Unit{unit}]", "Name=NONE", "Direction=1", *counts, f"UnitNumber={unit}"]
        lines += ["UnitType=3", "NumberBlocks=1", "", f"[Unit{unit}_Block1]", f"Name={name}"]
        lines += ["BlockNumber=1", *counts, "StartPosition=0", f"StopPosition={len(cells) - 1}"]
        lines.append("CellHeader=" + "\t".join([*titles.split(), "REGION"]))
        for number, (atom, x, y, probe, target) in enumerate(_pairs(cells), 1):
            row = [x, y, "N", "control", name, atom, 13, target, probe, target, atom, x + y * SIDE]
            lines.append(f"Cell{number}=" + "\t".join(map(str, [*row, -1, -1, 99, ""])))
        lines.append("")
    return "\r\n".join(lines).encode() + b"\r\n"


def binary_cdf():
    units = []
    for unit, (name, cells) in enumerate(zip(PROBE_SETS, PERFECT, strict=True), 1):
        atoms = len(cells)
        parts = [struct.pack("<HBiiiiB", 1, 1, atoms, 1, 2 * atoms, unit, 2)]
        parts.append(struct.pack("<iiBBii64s", atoms, 2 * atoms, 2, 1, 0, 0, name.encode()))
        for atom, x, y, probe, target in _pairs(cells):
            parts.append(struct.pack("<iHHi2s", atom, x, y, atom, (probe + target).encode()))
        units.append(b"".join(parts))
    head = struct.pack("<iiHHiii", 67, 1, SIDE, SIDE, len(units), 0, 0)
    head += b"".join(struct.pack("64s", name.encode()) for name in PROBE_SETS)
    starts = len(head) + 4 * len(units) + np.cumsum([0, *map(len, units[:-1])])
    return head + starts.astype("<i4").tobytes() + b"".join(units)


def scans(count, side=SIDE):
    """Intensities in halves, which text and 32-bit floats both hold exactly, with many ties."""
    random = np.random.default_rng(1)
    affinity = random.normal(6.5, 2, side**2)
    for _ in range(count):
        signal = 2 ** (affinity + random.normal(random.normal(0, 0.3), 0.4, side**2))
        yield (2 * np.clip(signal + random.normal(90, 12, side**2), 20, 46_000)).round() / 2


def _header(chip, side):
    corners = "".join(f"GridCorner{corner}=1 1\n" for corner in ("UL", "UR", "LR", "LL"))
    return (
        f"Cols={side}\nRows={side}\nTotalX={side}\nTotalY={side}\nOffsetX=0\nOffsetY=0\n{corners}"
        "Axis-invertX=0\nAxisInvertY=0\nswapXY=0\n"
        "DatHeader=[0..46000]  a:CLS=1 RWS=1 XIN=3 YIN=3 VE=17 2.0 01/02/03 04:05:06 "
        f"\x14 \x14 {chip}.1sq \x14 \x14 6\n"
        "Algorithm=Percentile\nAlgorithmParameters=Percentile:75\n"
    )


def text_cel(values, chip=CHIP):
    side = round(len(values) ** 0.5)
    cells = (f"{at % side:3}\t{at // side:3}\t{v:.1f}\t10.0\t 16\n" for at, v in enumerate(values))
    text = (
        f"[CEL]\nVersion=3\n\n[HEADER]\n{_header(chip, side)}\n[INTENSITY]\n"
        f"NumberCells={len(values)}\nCellHeader=X\tY\tMEAN\tSTDV\tNPIXELS\n{''.join(cells)}\n"
        "[MASKS]\nNumberCells=0\nCellHeader=X\tY\n\n[OUTLIERS]\nNumberCells=0\nCellHeader=X\tY\n"
    )
    return text.replace("\n", "\r\n").encode()


def binary_cel(values, chip=CHIP):
    side = round(len(values) ** 0.5)
    cells = np.zeros(len(values), "<f4,<f4,<i2")
    cells["f0"], cells["f1"], cells["f2"] = values, 10, 16
    texts = (_header(chip, side).encode(), b"Percentile", b"Percentile:75")
    return b"".join(
        [
            struct.pack("<5i", 64, 4, side, side, len(values)),
            *(struct.pack("<i", len(text)) + text for text in texts),
            struct.pack("<4i", 2, 0, 0, 0),
            cells.tobytes(),
        ]
    )


def console_cel(values, chip=CHIP):
    def plain(content):
        return struct.pack(">i", len(content)) + content

    def wide(text):
        return struct.pack(">i", len(text)) + text.encode("utf-16-be")

    side = struct.pack(">i12x", round(len(values) ** 0.5))
    parameters = [
        ("affymetrix-array-type", chip.ljust(50, "\0").encode("utf-16-be"), "text/plain"),
        ("affymetrix-cel-cols", side, "text/x-calvin-integer-32"),
        ("affymetrix-cel-rows", side, "text/x-calvin-integer-32"),
    ]
    header = plain(b"affymetrix-calvin-intensity") + plain(b"0") + wide("") + wide("en-US")
    header += struct.pack(">i", len(parameters))
    header += b"".join(wide(name) + plain(value) + wide(kind) for name, value, kind in parameters)
    header += struct.pack(">i", 0)
    content = struct.pack(">BBiI", 59, 1, 1, 10 + len(header)) + header
    content += struct.pack(">IIi", 0, len(content) + 12 + len(wide("Default")), 5) + wide("Default")
    for name, code, column in [
        ("Intensity", 6, values.astype(">f4")),
        ("StdDev", 6, np.ones(len(values), ">f4")),
        ("Pixel", 2, np.ones(len(values), ">i2")),
        ("Outlier", 2, np.ones(0, ">i2")),
        ("Mask", 2, np.ones(0, ">i2")),
    ]:
        about = wide(name) + struct.pack(">iI", 0, 1) + wide(name)
        about += struct.pack(">biI", code, column.itemsize, len(column))
        start = len(content) + 8 + len(about)
        content += struct.pack(">II", start, start + column.nbytes) + about + column.tobytes()
    return content


def write_study(folder, count=7):
    """The arrays in each format in turn, the last one gzipped, with both forms of the CDF."""
    (folder / "cel").mkdir(parents=True)
    (folder / "text.cdf").write_bytes(text_cdf())
    (folder / "binary.cdf").write_bytes(binary_cdf())
    for number, values in enumerate(scans(count)):
        content = (text_cel, binary_cel, console_cel)[number % 3](values)
        packed = number == count - 1
        path = folder / "cel" / f"A{number}.CEL{'.gz' * packed}"
        path.write_bytes(gzip.compress(content) if packed else content)


if __name__ == "__main__":
    write_study(Path(sys.argv[1]))
