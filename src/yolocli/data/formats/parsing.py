"""JSON, XML and YAML files, within limits. Each reader raises ValueError with a cause and a remedy."""

import json
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import yaml

from yolocli.base.errors import YoloError

MAX_ALIAS_GROWTH = 10  # times a YAML file's own length
MAX_XML_DEPTH = 100  # JSON and YAML have Python's recursion limit
NOT_UTF8 = "it is not UTF-8 text; save it as UTF-8"
TOO_DEEP = "it is nested too deeply to be labels"
WRONG_STRUCTURE = (LookupError, TypeError, AttributeError, ArithmeticError)  # from a missing key or a wrong type


def reason(error: Exception) -> str:
    if isinstance(error, UnicodeError):
        return NOT_UTF8
    if isinstance(error, json.JSONDecodeError):
        return f"it is not JSON at line {error.lineno}, column {error.colno}"
    if isinstance(error, KeyError):
        return f"it lacks {error}"
    return str(getattr(error, "strerror", None) or error)


@contextmanager
def expecting(what: str) -> Iterator[None]:
    """Around code that picks one picture's labels out of a parsed file."""
    try:
        yield
    except (ValueError, *WRONG_STRUCTURE):
        raise ValueError(f"expected {what}") from None


@contextmanager
def refusing(file: Path, kind: str) -> Iterator[None]:
    """Around code that reads a file without which the data set cannot be listed."""
    try:
        yield
    except (OSError, ValueError, *WRONG_STRUCTURE) as error:
        raise YoloError(f"Cannot read {file} as {kind}: {reason(error)}. Correct it, or move it away.") from error


def read_json(path: Path) -> Any:
    try:
        return json.loads(path.read_bytes())
    except RecursionError:
        raise ValueError(TOO_DEEP) from None


def read_xml(path: Path) -> ElementTree.Element:
    content = path.read_bytes()
    if re.search(rb"<!(ENTITY|ATTLIST)", content.replace(b"\0", b"")):  # in UTF-16 too
        raise ValueError("its DOCTYPE defines entities or attributes, which can expand without limit; remove it")
    try:
        root = ElementTree.fromstring(content)
    except ValueError, LookupError:  # expat knows no multi-byte encodings but Unicode's
        raise ValueError('its encoding is not supported; save it as UTF-8, with encoding="UTF-8" on line 1') from None
    except ElementTree.ParseError as error:
        content.decode()  # if this fails too, the encoding is the cause
        raise ValueError(f"it is not XML: {error}") from None
    level = [root]
    for _ in range(MAX_XML_DEPTH):
        if not (level := [child for element in level for child in element]):
            return root
    raise ValueError(TOO_DEEP)


def root_tag(path: Path) -> str:
    """An XML file's first tag, or nothing. It tells formats apart without parsing thousands of files."""
    try:
        with path.open("rb") as file:
            tag = re.search(rb"<(\w+)", file.read(4096).replace(b"\0", b""))
    except OSError:
        return ""
    return tag[1].decode() if tag else ""


def is_longer(document: Any, limit: int) -> bool:
    """Whether it has more values and characters than that, with each alias written out."""
    pending = [document]
    while pending and limit >= 0:
        value = pending.pop()
        limit -= 1 + len(value or "")
        if isinstance(value, list | dict):
            pending += [*value, *value.values()] if isinstance(value, dict) else value
    return limit < 0


def read_yaml(path: Path) -> Any:
    """Every scalar stays text: a class may be named "no"."""
    content = path.read_bytes()
    try:
        document = yaml.load(content, yaml.BaseLoader)
    except RecursionError:
        raise ValueError(TOO_DEEP) from None
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise ValueError(f"it is not YAML at line {line} ({error.problem})") from None
    except yaml.YAMLError:
        raise ValueError(NOT_UTF8) from None
    if is_longer(document, MAX_ALIAS_GROWTH * len(content) + 1):
        raise ValueError(f"its aliases expand to over {MAX_ALIAS_GROWTH} times its length")
    return document


def stated_size(width: Any, height: Any) -> tuple[float, float] | None:
    """Tools that do not know a picture's size write 0, null or nothing."""
    try:
        size = float(width), float(height)
    except TypeError, ValueError, OverflowError:
        return None
    return size if all(side > 1 for side in size) else None


def is_true(value: object) -> bool:
    return str(value).strip().lower() in ("1", "true")
