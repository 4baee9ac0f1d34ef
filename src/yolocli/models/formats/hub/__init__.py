"""Transformers' detectors, from the Hugging Face hub or from a folder. Each is converted once, to an ONNX file."""

import logging
import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import NoReturn

from yolocli.base.errors import YoloError
from yolocli.base.manifest import MANIFEST
from yolocli.models.formats.hub import store
from yolocli.models.formats.hub.checkpoint import CONFIG, PREFIX, download, read_checkpoint, require_extra
from yolocli.models.formats.hub.layouts import Scored
from yolocli.models.formats.hub.open_vocabulary import with_names
from yolocli.models.formats.hub.text import TEXT_ENCODER
from yolocli.models.formats.onnx import OnnxModel, open_onnx

PART = r"\w(?:(?!--|\.\.)[\w.-]){0,95}(?<![.-])"  # the hub's rule for the name of an owner or a model

log = logging.getLogger("yolocli")


class NoClassesError(YoloError):
    """An open-vocabulary detector was opened without names to find."""


def is_hub(model: str | Path) -> bool:
    return str(model).startswith(PREFIX) or Path(model, CONFIG).is_file()


def is_converted(name: str) -> bool:
    """For a name on the hub."""
    return (store.hub_entry(name.removeprefix(PREFIX)) / MANIFEST).is_file()


def no_hub_network(name: object) -> YoloError:
    return YoloError(
        f"{name} runs as a converted graph, which cannot be trained, be a --teacher, run by torch or be exported in "
        "int8. To detect, leave out --engine; --precision int8 works. "
        f"To train on what it finds, run `yolo label SOURCES --model {name} -o data` and `yolo train data`."
    )


def prepare(name: str) -> Path:
    """Download and convert it, unless an earlier run has. Gives the folder that holds it."""
    on_hub, repository = name.startswith(PREFIX), name.removeprefix(PREFIX)
    if not on_hub:
        entry, state = store.folder_entry(Path(name)), store.folder_state(Path(name))
    elif re.fullmatch(f"{PART}/{PART}", repository, re.ASCII):
        entry, state = store.hub_entry(repository), ""
    else:
        raise YoloError(f"'{name}' is not a hub model's name. Write hf:OWNER/NAME, or give a folder without hf:.")
    if not store.is_ready(entry, state):
        require_extra(name)
        checkpoint = download(name) if on_hub else read_checkpoint(name, Path(name))
        log.info("Preparing %s. Later runs skip this, and work offline.", name)
        from yolocli.models.formats.hub.conversion import convert

        store.fill(entry, state, lambda folder: convert(checkpoint, folder))
    return entry


def open_hub(name: str, classes: Sequence[str] | None) -> OnnxModel:
    """`classes` matter only to an open-vocabulary detector."""

    def network() -> NoReturn:
        raise no_hub_network(name)

    entry = prepare(name)
    if not (entry / TEXT_ENCODER).exists():
        return replace(open_onnx(entry / store.NETWORK, None, name), network=network, layout=Scored())
    if not classes:
        raise NoClassesError(
            f'{name} has no classes of its own. Name them: --classes "traffic cone,forklift", or --find in yolo label.'
        )
    return with_names(replace(open_onnx(entry / store.NETWORK, ("",), name), network=network), classes)
