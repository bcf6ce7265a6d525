"""Built as a wheel or installed from git, the package works away from the checkout."""

import lzma
import os
import re
import shutil
import subprocess
import sys
import tomllib

import pytest
from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet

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
    old = site.folder / "old.sqlite"
    old.write_bytes(lzma.decompress((ROOT / "tests/released/stores/store.sqlite.xz").read_bytes()))
    site.call("migrate", "--store", old)
    assert (target / "panelforge" / "client" / "dashboard" / "jobs.html").exists()
    assert "Made 6 draws." in (site.folder / "out" / "report.html").read_text()


@pytest.mark.parametrize(
    ("system", "machine", "tag"),
    [
        ("linux", "x86_64", "manylinux[^/]*x86_64"),
        ("linux", "aarch64", "manylinux[^/]*aarch64"),
        ("darwin", "arm64", "macosx[^/]*(arm64|universal2)"),
    ],
)
def test_every_python_that_uv_may_pick_has_wheels_on_the_platforms_claimed(system, machine, tag):
    if not shutil.which("uv"):
        unavailable("uv is not installed")
    options = "--frozen --no-hashes --no-header --no-annotate --no-emit-project --all-extras"
    listed = subprocess.check_output(["uv", "export", *options.split()], cwd=ROOT, text=True)
    lock = tomllib.loads((ROOT / "uv.lock").read_text())
    wheels = {
        (package["name"], f"=={package['version']}"): str(package.get("wheels"))
        for package in lock["package"]
    }
    for minor in range(30):
        if f"3.{minor}" in SpecifierSet(lock["requires-python"]):
            host = {"sys_platform": system, "platform_machine": machine}
            host["python_full_version"] = f"3.{minor}.0"
            fits = re.compile(rf"none-any|(cp3{minor}-cp3{minor}|abi3|py3-none)-{tag}")
            lacking = {
                item.name
                for item in map(Requirement, listed.splitlines())
                if not item.marker or item.marker.evaluate(host)
                if not fits.search(wheels[item.name, str(item.specifier)])
            }
            assert lacking <= {"minisom"}, minor  # which is one file of plain Python
