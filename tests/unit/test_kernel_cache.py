"""The cache of compiled kernels may cost time, and never a result."""

import os
import subprocess
import sys

import pytest

PROGRAM = """
import numpy as np
from panelforge.methods.jit import TARGET, kernel

@kernel
def double(value):
    return np.full(2, value).sum()  # making an array needs numba's runtime

print(double(21), double(0.25), sum(double.stats.cache_hits.values()), TARGET)
"""


@pytest.fixture
def run(tmp_path):
    (tmp_path / "program.py").write_text(PROGRAM)

    def call(before=(), **variables):
        done = subprocess.run(
            [*before, sys.executable, tmp_path / "program.py"],
            env=os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "cache")} | variables,
            capture_output=True,
            text=True,
        )
        assert done.stdout.startswith("42 0.5 "), done.stderr
        return done

    return call


def test_each_cpu_has_its_own_files_and_damaged_or_swapped_ones_are_not_used(run, tmp_path):
    ours = run().stdout.split()
    first, second = sorted(tmp_path.rglob("*.nbc"))
    other = run(NUMBA_CPU_NAME="generic").stdout.split()
    assert other[3:] != ours[3:]
    assert len(list(tmp_path.rglob("*.nbi"))) == 2
    assert run().stdout.split()[2] == "2"
    first.write_bytes(second.read_bytes())
    second.write_bytes(b"cut short")
    assert run().stdout.split()[2] == "0"


def test_with_no_writable_folder(run, tmp_path):
    blocked = tmp_path / "__pycache__"
    blocked.touch()  # a file in the way stops even root
    places = dict.fromkeys(["NUMBA_CACHE_DIR", "HOME", "XDG_CACHE_HOME"], str(blocked))
    assert run(**places).stderr.count("NUMBA_CACHE_DIR") == 1


def test_with_a_full_disk(run):
    assert "NUMBA_CACHE_DIR" in run(["bash", "-c", 'ulimit -f 1 && exec "$@"', "bash"]).stderr


def test_a_kernel_gives_the_same_bits_when_just_compiled_and_when_loaded(tmp_path):
    """The SVM solver's helpers are too big to inline, and their sums may be reordered."""
    program = """
import hashlib, numpy as np
from panelforge.methods.kernels.svm import fit_svms
random = np.random.default_rng(0)
values = random.normal(size=(49, 60))
found = fit_svms(values @ values.T, random.choice([-1.0, 1.0], size=(300, 49)), 0.01)
print(hashlib.sha256(np.concatenate(found, axis=None)).hexdigest())
"""
    variables = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}
    compiled, loaded = (
        subprocess.check_output([sys.executable, "-c", program], env=variables) for _ in range(2)
    )
    assert list(tmp_path.rglob("*.nbc"))
    assert compiled == loaded
