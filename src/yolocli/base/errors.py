"""The one exception that users are meant to see."""

from collections.abc import Iterator
from contextlib import contextmanager

from yolocli.base.addresses import mask


class YoloError(Exception):
    """An expected failure. Its message is one line that names the cause and the remedy."""

    def __init__(self, message: str) -> None:
        super().__init__(mask(message))


class OutputError(YoloError):
    """A result could not be written. Unlike a bad input, this ends a batch."""


def install_advice(extra: str) -> str:
    return f"Install yolocli again with the extra '{extra}', as in its folder with pip install '.[{extra}]'"


def missing_extra(user: str, library: str, extra: str) -> YoloError:
    return YoloError(f"{user} needs {library}. {install_advice(extra)}")


def refuse_both(options: dict[str, object]) -> None:
    """Of two options, by their names, at most one may be given."""
    if all(options.values()):
        raise YoloError(f"{' and '.join(options)} contradict each other. Give one of them.")


@contextmanager
def writing(path: object) -> Iterator[None]:
    try:
        yield
    except BrokenPipeError:
        raise  # the reader has all it wants, as `head` does
    except OSError as error:
        raise OutputError(f"Cannot write {path}: {error.strerror}. Choose another place, or make room.") from error
