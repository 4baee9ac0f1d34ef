import os
import shutil
import subprocess
import sys
from typing import NamedTuple

import hypothesis
import pytest
import torch

from yolocli import Detector
from yolocli.cli import log, main

hypothesis.settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
hypothesis.settings.load_profile("seeded")


class Outcome(NamedTuple):
    code: int
    out: str
    err: str

    def refused(self, *words):
        """Failed with one line that holds all these words."""
        assert self.code != 0
        assert self.out == ""
        (line,) = [line for line in self.err.splitlines() if not line.startswith("Preparing")]
        assert line.startswith("Error: ")
        assert all(word in line for word in words), line


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    """The workers share it, so that each model is prepared once."""
    base = tmp_path_factory.getbasetemp()
    os.environ.setdefault("YOLO_CACHE", str((base.parent if "PYTEST_XDIST_WORKER" in os.environ else base) / "cache"))


@pytest.fixture(autouse=True)
def empty_folder_without_display(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("SDL_VIDEODRIVER", "dummy")


@pytest.fixture
def yolo(monkeypatch, capfd):
    """Runs the real command in this process."""

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["yolo", *map(str, arguments)])
        capfd.readouterr()
        with pytest.raises(SystemExit) as exit:
            main()
        log.handlers.clear()
        return Outcome(exit.value.code or 0, *capfd.readouterr())

    return run


@pytest.fixture
def spawn():
    """Starts programs, and ends those that are still running after the test."""
    processes = []

    def start(*command, **options):
        program = [sys.executable, "-m", "yolocli"] if command[0] == "yolo" else [need(command[0])]
        options = {"stdin": subprocess.DEVNULL, "stderr": subprocess.PIPE, "text": True} | options
        processes.append(subprocess.Popen([*program, *map(str, command[1:])], **options))
        return processes[-1]

    yield start
    for process in processes:
        process.kill()
        process.wait()


def on_gpu(*values):
    """Parameters of a test that needs CUDA."""
    skip = pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no CUDA device")
    return pytest.param(*values, marks=[pytest.mark.gpu, skip])


def need(program):
    return shutil.which(program) or pytest.skip(f"{program} is not installed")


@pytest.fixture(scope="session")
def fast():
    return Detector("fast", device="cpu")


@pytest.fixture
def one_thread(monkeypatch):
    """For training. With such small tensors, threads mostly wait for each other."""
    threads = torch.get_num_threads()
    monkeypatch.setattr("yolocli.training.workers.allowed_cores", lambda: 1)
    yield
    torch.set_num_threads(threads)


@pytest.fixture
def no_curves(monkeypatch):
    monkeypatch.setattr("yolocli.training.run_folder.plot_curves", lambda *arguments: None)
