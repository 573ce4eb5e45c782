"""`make demo` in a fresh clone of the last commit, with nothing cached; and then again."""

import os
import re
import signal
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import httpx
import psutil

from benchmarks import Figure

CHECKOUT = Path(__file__).resolve().parent.parent
QUESTION = "my flight was cancelled, can you get me out the next morning?"


@dataclass(frozen=True)
class Demo:
    processes: list[psutil.Process]
    browser: httpx.Client
    began: float

    def cpu_seconds(self) -> float:
        """Children that have ended, such as the installer, count too."""
        return sum(sum(process.cpu_times()[:4]) for process in self.processes)

    def time_so_far(self, what: str, target: str = "") -> Figure:
        return Figure(what, f"{time.monotonic() - self.began:.1f} s", target, self.cpu_seconds())

    def peak_memory(self, what: str) -> Figure:
        """The sum of each process's highest resident size, which Linux records."""
        statuses = [Path(f"/proc/{process.pid}/status").read_text() for process in self.processes]
        kibibytes = sum(map(int, re.findall(r"VmHWM:\s+(\d+)", "".join(statuses))))
        return Figure(what, f"{kibibytes * 1024 / 1e6:.0f} MB", "500 MB", self.cpu_seconds())

    def get_a_draft(self) -> None:
        form = {"csrfmiddlewaretoken": self.browser.cookies["csrftoken"]}
        trip = self.browser.post("/demo/passenger/stranded/", data=form | {"again": ""}).url.path
        page = self.browser.post(f"{trip}write/", data=form | {"text": QUESTION})
        while "The assistant is looking" in page.text:
            time.sleep(0.2)
            page = self.browser.get(trip)
        if "checking our reply" not in page.text:
            raise SystemExit("The assistant wrote no draft, so the figures would flatter it.")


def run() -> Iterator[Figure]:
    with tempfile.TemporaryDirectory(prefix="desk-startup-") as name:
        folder = Path(name)
        subprocess.run(["git", "clone", "--quiet", CHECKOUT, folder / "clone"], check=True)
        for start, target in (("First start", "60 s"), ("Restart", "5 s")):
            with _make_demo(folder) as demo:
                yield demo.time_so_far(f"{start}: serving", target)
                demo.get_a_draft()
                yield demo.time_so_far(f"{start}: first draft")
                yield demo.peak_memory(f"{start}: peak memory")


@contextmanager
def _make_demo(folder: Path) -> Iterator[Demo]:
    places = ("DESK_HOME", "PIP_CACHE_DIR", "UV_CACHE_DIR", "HF_HOME", "HF_HUB_CACHE")
    empty = {name: str(folder / name.lower()) for name in places} | {"DESK_EMBEDDINGS": ""}
    began = time.monotonic()
    with subprocess.Popen(
        ["make", "--silent", "demo", "PORT=0"],
        cwd=folder / "clone",
        env=os.environ | empty,
        stdout=subprocess.PIPE,
        text=True,
        start_new_session=True,
    ) as make:
        if not (make.stdout and (address := make.stdout.readline().strip())):
            raise SystemExit("`make demo` printed no address.")
        try:
            with httpx.Client(
                base_url=address.removesuffix("/demo/"),
                follow_redirects=True,
                timeout=60,
                trust_env=False,
            ) as browser:
                browser.get("/demo/").raise_for_status()
                root = psutil.Process(make.pid)
                yield Demo([root, *root.children(recursive=True)], browser, began)
        finally:
            os.killpg(make.pid, signal.SIGTERM)
