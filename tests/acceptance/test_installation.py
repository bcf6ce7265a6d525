"""Built as a wheel or installed from git, the package works away from the checkout."""

import os
import shutil
import subprocess
import sys

import pytest

from tests.cluster import PLUGIN
from tests.servers import unavailable
from tests.studies import ROOT


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_an_installed_copy_holds_its_study_migrations_and_templates(site, source):
    if not shutil.which("uv"):
        unavailable("uv is not installed")
    if source == "git" and not (ROOT / ".git").exists():
        pytest.skip("this is not a git checkout")

    def uv(*arguments):
        done = subprocess.run(["uv", *arguments], cwd=site.folder, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr

    package, target = f"panelforge @ git+{ROOT.as_uri()}", site.folder / "installed"
    if source == "wheel":
        uv("build", "--out-dir", "dist", ROOT)  # by way of the source distribution
        (package,) = (site.folder / "dist").glob("*.whl")
    uv("pip", "install", "--python", sys.executable, "--no-deps", "--target", target, package)
    site.variables["PYTHONPATH"] = f"{target}{os.pathsep}{PLUGIN}"

    where = site.spawn([sys.executable, "-c", "import panelforge.tasks as t; print(t.__file__)"])
    assert where.wait() == 0
    assert str(target) in where.log.read_text()
    demo = target / "panelforge" / "client" / "nci60" / "demo.toml"
    assert "61 samples" in site.call("run", demo, "--dry-run").stderr
    site.call("run", site.job(), "--out", "out", "--workers", 1)
    assert "Made 6 draws." in (site.folder / "out" / "report.html").read_text()
