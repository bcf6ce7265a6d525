"""R's data files and compressed mzML."""

import base64
import zlib

import numpy as np
import pandas as pd

from tests.tables import (
    FRAME,
    GENES,
    SHEET,
    check_assay,
)


def test_r_data(files):
    import rdata

    table = FRAME.set_axis(pd.Index(GENES, dtype=object))
    rdata.write_rda(files.folder / "study.RData", {"x": table, "about": SHEET.astype(object)})
    rdata.write_rds(files.folder / "x.rds", table)
    check_assay(files.read(files.folder / "x.rds"), None)
    check_assay(files.read(files.folder / "study.RData", files.folder / "study.RData"), None)
    assert "R data file" in files.refusal(("cut.rda", b"RDX3\nX\n"))
    rdata.write_rda(files.folder / "two.rda", dict.fromkeys("ab", SHEET.astype(object)))
    assert "Write the table out from R with" in files.refusal(samples=files.folder / "two.rda")


def test_numpress_mzml(files):
    import pynumpress

    mz = np.linspace(1000, 2000, 200)
    intensity = 100 + 50 * np.sin(mz)

    def array(content, accession, name, compression):
        terms = [("1000523", "64-bit float"), compression, (accession, name)]
        listed = "".join(f'<cvParam cvRef="MS" accession="MS:{a}" name="{n}"/>' for a, n in terms)
        binary = base64.b64encode(content).decode()
        return f"<binaryDataArray>{listed}<binary>{binary}</binary></binaryDataArray>"

    linear = ("1002312", "MS-Numpress linear prediction compression")
    slof = ("1002748", "MS-Numpress short logged float compression followed by zlib compression")
    packed = zlib.compress(bytes(pynumpress.encode_slof(intensity, 10_000.0)))
    text = (
        '<mzML xmlns="http://psi.hupo.org/ms/mzml" version="1.1.0"><run id="r"><spectrumList>'
        '<spectrum index="0" id="scan=1" defaultArrayLength="200"><binaryDataArrayList count="2">'
        + array(bytes(pynumpress.encode_linear(mz, 1e6)), "1000514", "m/z array", linear)
        + array(packed, "1000515", "intensity array", slof)
        + "</binaryDataArrayList></spectrum></spectrumList></run></mzML>"
    )
    study = files.read(("a.mzML", text), None)
    np.testing.assert_allclose([study.mz, study.values[0]], [mz, intensity], rtol=1e-4)
