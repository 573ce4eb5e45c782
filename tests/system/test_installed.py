"""The desk works when it is installed from a package, with no checkout."""

import re
import shutil
import subprocess
import sys
import sysconfig
import tomllib
from pathlib import Path

import pytest

from tests.system.clients import visitor
from tests.system.harness import CHECKOUT, Installation

UV = shutil.which("uv", path=Path(sys.executable).parent) or shutil.which("uv")

pytestmark = [pytest.mark.slow, pytest.mark.skipif(not UV, reason="uv is not installed.")]


def run(*command):
    subprocess.run(command, cwd=CHECKOUT, check=True)


def wheel(folder):
    run(UV, "build", "--quiet", "--out-dir", folder)  # An sdist, and then a wheel from that.
    return next(folder.glob("*.whl"))


def git_url(folder):
    """A repository of the files as they are now, whether or not they are committed."""
    if not shutil.which("git"):
        pytest.skip("git is not installed.")
    run("git", "init", "--quiet", "--bare", folder)
    git = ("git", "--git-dir", folder, "--work-tree", CHECKOUT)
    author = ("-c", "user.name=Test", "-c", "user.email=test@example.com")
    run(*git, "add", "--all")
    run(*git, *author, "commit", "--quiet", "--no-gpg-sign", "--no-verify", "--message", "All")
    return f"git+{folder.as_uri()}"


@pytest.fixture(scope="module")
def venv(tmp_path_factory):
    folder = tmp_path_factory.mktemp("venv")
    run(UV, "venv", "--quiet", "--python", sys.executable, folder)
    yield folder
    shutil.rmtree(folder)


def install(package, venv):
    """Install the desk, and return its files with their digests."""
    run(
        *(UV, "pip", "install", "--quiet", "--python", venv, "--constraint", "constraints.txt"),
        *("--reinstall-package", "rebooking-desk", package),
    )
    [record] = venv.glob("lib/*/site-packages/rebooking_desk-*/RECORD")
    return {line for line in record.read_text().splitlines() if ".dist-info/" not in line}


def lend_bytecode(venv):
    """Copy in the libraries' bytecode to save compiling them. Python ignores any that is stale."""
    ours = Path(sysconfig.get_path("purelib"))
    [theirs] = venv.glob("lib/*/site-packages")
    for cache in ours.glob("*/**/__pycache__"):
        copy = theirs / cache.relative_to(ours)
        if copy.parent.is_dir():
            shutil.copytree(cache, copy, dirs_exist_ok=True)


@pytest.fixture(scope="module")
def from_the_wheel(venv, tmp_path_factory):
    return install(wheel(tmp_path_factory.mktemp("wheel")), venv)


@pytest.mark.usefixtures("from_the_wheel")
def test_a_wheel_s_demo_serves_its_guide_templates_and_static_files(venv, tmp_path):
    lend_bytecode(venv)
    with Installation(tmp_path, program=[venv / "bin/rebooking-desk"]) as installed:
        browser = visitor(installed.serve("demo"))
        guide = browser.get("/demo/").text
        static = re.findall(r'"(/static/[^"]+)"', guide + browser.get("/").text)

        assert "974 of 5,197 flights" in guide
        assert {Path(path).suffix for path in static} >= {".css", ".js", ".svg"}
        assert {browser.get(path).status_code for path in static} == {200}
        assert installed.query("SELECT 1 FROM review_draft", "demo")


@pytest.mark.usefixtures("from_the_wheel")
def test_it_gives_its_own_version_and_lists_its_own_commands(venv, tmp_path):
    project = tomllib.loads((CHECKOUT / "pyproject.toml").read_text())["project"]
    with Installation(tmp_path, program=[venv / "bin/rebooking-desk"]) as installed:
        assert installed.run("--version") == f"{project['version']}\n"
        listed = installed.run("--help")
    assert re.search(r"^  demo +Loads the February 2013", listed, re.MULTILINE)
    assert "startproject" not in listed


def test_a_git_address_installs_the_same_files_as_the_wheel(venv, from_the_wheel, tmp_path):
    assert install(git_url(tmp_path / "repository"), venv) == from_the_wheel != set()
