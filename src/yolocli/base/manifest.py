"""Telling whether a folder in the cache is whole. A power cut, a full disk or a cleaner may damage any of its files."""

import json
from collections.abc import Iterable
from pathlib import Path

from yolocli.base.files import file_digest

MANIFEST = "manifest.json"  # converted hub models outlast upgrades, so its name and form must stay


def manifest(folder: Path, names: Iterable[str], origin: dict[str, object]) -> dict[str, object]:
    return origin | {"checksums": {name: file_digest(folder / name) for name in names}}


def write_manifest(folder: Path, **origin: object) -> None:
    """Note the checksums of a new folder's files, and what they were made from."""
    names = [path.name for path in folder.iterdir()]
    (folder / MANIFEST).write_bytes(json.dumps(manifest(folder, names, origin)).encode())


def is_whole(folder: Path, **origin: object) -> bool:
    """Whether it has this `origin`, and its files are as they were written. Others beside them do not count."""
    try:
        saved = json.loads((folder / MANIFEST).read_bytes())
        return bool(saved == manifest(folder, saved["checksums"], origin))
    except OSError, KeyError, TypeError, ValueError:
        return False
