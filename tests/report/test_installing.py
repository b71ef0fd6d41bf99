"""The ways in which a stranger gets the project, each in a path with a space."""

import json
import os
import shutil
import stat
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest
from report_support import ROOT, copy_of_project, outside_make, run, succeed

pytestmark = pytest.mark.installs
NOBODY = 65534


@pytest.fixture
def home():
    """Not pytest's own folder, which other users cannot enter."""
    with TemporaryDirectory(prefix="new user ") as name:
        Path(name).chmod(0o755)
        yield Path(name)


def test_make_report_sets_up_its_own_environment(home):
    project = copy_of_project(home / "a clone")
    shutil.rmtree(project / "reports", ignore_errors=True)
    environment = outside_make() | {"PYTHON": os.path.realpath(sys.executable)}
    succeed("make", "report", cwd=project, env=environment)
    assert (project / "reports" / "report.pdf").read_bytes().startswith(b"%PDF")
    assert not (project / "reports" / ".gitignore").exists()
    assert succeed("make", "report", cwd=project, env=environment).stderr == ""


def public_interpreter():
    """A Python that a user other than root may run: root's own may be in a closed folder."""
    for name in filter(None, [sys.executable, shutil.which("python3", path=os.defpath)]):
        path = Path(name).resolve()
        is_recent = run(path, "-c", "import tomllib").returncode == 0
        if is_recent and all(folder.stat().st_mode & stat.S_IXOTH for folder in path.parents):
            return path
    return None


def as_wheel(project):
    succeed(sys.executable, "-m", "pip", "wheel", "--no-deps", "-w", project.parent, project)
    wheel = next(project.parent.glob("*.whl"))
    shutil.rmtree(project)
    return wheel


def as_git_url(project):
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.org"]
    for arguments in (["init"], ["add", "."], [*identity, "commit", "-m", "Test"]):
        succeed("git", *arguments, cwd=project)
    return f"git+{project.as_uri()}"


@pytest.mark.parametrize("package", [as_wheel, as_git_url])
def test_installed_command_works_outside_the_checkout(home, package):
    source = package(copy_of_project(home / "source"))
    binaries, uv = home / "environment" / "bin", home / "tools" / "bin" / "uv"
    interpreter = public_interpreter()
    succeed(sys.executable, "-m", "venv", home / "tools")
    succeed(uv.with_name("python"), "-m", "pip", "install", "uv")
    succeed(uv, "venv", "--python", interpreter or sys.executable, binaries.parent)
    install = [uv, "pip", "install", "--compile-bytecode", "--python", binaries / "python"]
    succeed(*install, "--constraints", "requirements.lock", source, cwd=ROOT)

    work = home / "my study"
    work.mkdir()
    shutil.copy(ROOT / "src/mixedbook/data/bundled/sleepstudy.csv", work / "my data.csv")
    user = {"cwd": work, "env": {"HOME": str(work), "PATH": os.defpath}}
    if os.geteuid() == 0 and interpreter:
        os.chown(work, NOBODY, NOBODY)
        user |= {"user": NOBODY, "group": NOBODY, "extra_groups": []}
    command = binaries / "mixedbook"
    succeed(command, "build", "sleepstudy", "-p", "sleepstudy.data=my data.csv", **user)
    assert (work / "reports/sleepstudy/report.pdf").exists()
    formula = "Reaction ~ Days + (Days | Subject)"
    succeed(command, "analyze", "my data.csv", "--formula", formula, "--out", "out", **user)
    assert json.loads((work / "out/results.json").read_bytes())["nobs"] == 180
