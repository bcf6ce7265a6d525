"""The cache of compiled kernels may cost time, and never a result."""

import os
import subprocess
import sys

import pytest

PROGRAM = """
from panelforge.methods.jit import TARGET, kernel

@kernel
def double(value):
    return len({value: 1, -value: 2}) * value  # a dictionary needs numba's runtime, and hashing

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
