"""Converted hub models. They outlast upgrades and are never evicted, since making one again may need the network."""

import hashlib
import os
import shutil
from collections.abc import Callable
from pathlib import Path

from yolocli.base.errors import writing
from yolocli.base.files import cache_folder, hidden_beside
from yolocli.base.manifest import is_whole, write_manifest

NETWORK = "model.onnx"
FORMAT = 1  # raise it only if conversions that were already made are wrong: users who are offline then lose them


def hub_entry(repository: str) -> Path:
    """The hub's names ignore case, and cannot hold two hyphens in a row."""
    return cache_folder() / "hub" / repository.lower().replace("/", "--")


def folder_entry(folder: Path) -> Path:
    return cache_folder() / "hub" / hashlib.sha256(os.fsencode(folder.resolve())).hexdigest()[:32]


def folder_state(folder: Path) -> str:
    """Changes when a model is saved there again, but not when its training writes a log."""
    files = sorted(path for pattern in ("*config.json", "model*.safetensors") for path in folder.glob(pattern))
    return repr([(path.name, path.stat().st_size, path.stat().st_mtime_ns) for path in files])


def is_ready(entry: Path, state: str) -> bool:
    return is_whole(entry, format=FORMAT, source=state)


def fill(entry: Path, state: str, build: Callable[[Path], None]) -> None:
    """Let `build` write the entry's files, unless another process does so first."""
    from filelock import FileLock

    with writing(entry):
        entry.parent.mkdir(parents=True, exist_ok=True)
        lock = FileLock(hidden_beside(entry, "lock")).acquire()
    with lock, writing(entry):
        if is_ready(entry, state):
            return
        partial = hidden_beside(entry, "part")
        shutil.rmtree(partial, ignore_errors=True)  # what a killed run left
        partial.mkdir()
        try:
            build(partial)
            write_manifest(partial, format=FORMAT, source=state)
            for path in partial.iterdir():
                with path.open("rb+") as file:
                    os.fsync(file.fileno())
            shutil.rmtree(entry, ignore_errors=True)
            partial.rename(entry)
        finally:
            shutil.rmtree(partial, ignore_errors=True)
