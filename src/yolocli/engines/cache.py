"""Converted models, and the results of checks on them, kept in the user's cache folder."""

import hashlib
import logging
import os
import shutil
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from yolocli.base.files import cache_folder, file_digest, write_atomically
from yolocli.base.manifest import is_whole, write_manifest
from yolocli.base.version import __version__

KEPT = 12  # conversions; the least recently used go first
KEPT_CHECKS = 200
PACKAGE = Path(__file__).parents[1]
SHAPING = ("engines/**/*.py", "engines/openvino/bundled/*", "models/**/*.py")  # the files that shape a conversion

log = logging.getLogger("yolocli")


def fingerprint(weights: Path, variant: str) -> str:
    """Changes with the weights, and with any code that shapes the converted graph."""
    digest = hashlib.sha256(file_digest(weights).encode())
    for code in sorted(path for pattern in SHAPING for path in PACKAGE.glob(pattern)):
        digest.update(code.read_bytes())
    digest.update(variant.encode())
    return digest.hexdigest()[:32]


def all_but_newest(folder: Path, count: int) -> list[Path]:
    return sorted(folder.iterdir(), key=os.path.getmtime)[:-count]


@contextmanager
def cached(weights: Path, variant: str, build: Callable[[Path], None], notice: str = "") -> Iterator[Path]:
    """A folder that `build` has filled, now or in an earlier run. A cache that is read-only costs only time."""
    entry = cache_folder() / "engines" / fingerprint(weights, variant)
    existed = os.access(entry, os.F_OK)
    if existed and is_whole(entry):
        with suppress(OSError):
            os.utime(entry)
        yield entry
        return
    if existed:
        shutil.rmtree(entry, ignore_errors=True)
    log.info("%s", notice or f"Preparing {weights.name} for this machine. Later runs skip this.")
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        build(Path(scratch))
        with suppress(OSError):
            write_manifest(Path(scratch))
            entry.parent.mkdir(parents=True, exist_ok=True)
            with tempfile.TemporaryDirectory(dir=entry.parent) as partial:
                copy = shutil.copytree(scratch, Path(partial, "copy"))
                copy.rename(entry)  # all at once: other processes may be looking, or may have been quicker
            for stale in all_but_newest(entry.parent, KEPT):
                shutil.rmtree(stale)
        yield Path(scratch)


def remembered(weights: Path, question: str, check: Callable[[], bool]) -> bool:
    """What `check` says of this file, or said in an earlier run. Looking it up does not read the weights."""
    status = weights.stat()
    key = repr((weights.resolve(), status.st_size, status.st_mtime_ns, __version__, question))
    entry = cache_folder() / "checks" / hashlib.sha256(key.encode()).hexdigest()[:32]
    with suppress(OSError, KeyError):
        return {b"True": True, b"False": False}[entry.read_bytes()]
    answer = check()
    with suppress(OSError):
        entry.parent.mkdir(parents=True, exist_ok=True)
        write_atomically(entry, str(answer).encode(), durable=False)
        for stale in all_but_newest(entry.parent, KEPT_CHECKS):
            stale.unlink()
    return answer
