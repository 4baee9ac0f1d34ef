"""A detector as Transformers saves it, in the user's folder or on the hub. Only data is read from it."""

import json
import logging
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from importlib.util import find_spec
from pathlib import Path
from typing import Any, NamedTuple

from yolocli.base.errors import YoloError, missing_extra
from yolocli.models.formats.hub.families import FAMILIES, Family

PREFIX = "hf:"
CONFIG = "config.json"
PROCESSOR_FILES = ("preprocessor_config.json", "processor_config.json")
TOKENIZER_FILES = ("tokenizer.json", "tokenizer_config.json", "special_tokens_map.json", "vocab.json", "merges.txt")
WEIGHTS = ("model.safetensors", "model-*-of-*.safetensors")

log = logging.getLogger("yolocli")


class Checkpoint(NamedTuple):
    name: str  # as the user gave it
    folder: Path
    config: dict[str, Any]
    family: Family
    weights: list[Path]


def require_extra(name: str) -> None:
    if not find_spec("transformers"):
        raise missing_extra(name, "Transformers", "hub")


def switch_off_telemetry() -> None:
    os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
    from huggingface_hub import constants

    constants.HF_HUB_DISABLE_TELEMETRY = True  # the caller may have imported it before


def read_config(name: str, folder: Path) -> tuple[dict[str, Any], Family]:
    try:
        config = json.loads((folder / CONFIG).read_bytes())
        kind = str(config["model_type"])
        networks = [str(network) for network in config.get("architectures") or ()]
    except FileNotFoundError, KeyError, TypeError, ValueError:
        raise YoloError(
            f"{name} has no {CONFIG} of Transformers', or a damaged one. Use a model that save_pretrained wrote."
        ) from None
    family = FAMILIES.get(kind)
    if not family or (networks and not networks[0].lower().endswith("forobjectdetection")):
        titles = ", ".join(family.title for family in FAMILIES.values())
        raise YoloError(
            f"{name} is a {networks[0] if networks else kind} model, not a detector that yolocli runs. "
            f"Use one of these kinds: {titles}."
        )
    return config, family


def read_checkpoint(name: str, folder: Path) -> Checkpoint:
    config, family = read_config(name, folder)
    whole, shards = (sorted(folder.glob(pattern)) for pattern in WEIGHTS)
    if not (whole or shards):
        raise YoloError(
            f"{name} has no model.safetensors, and weights in a pickle run code when they are opened. If you trust "
            "it, load it in Transformers, save it and its processor with save_pretrained, and give that folder."
        )
    if not any((folder / file).is_file() for file in PROCESSOR_FILES):
        raise YoloError(
            f"{name} does not say how pictures are prepared for it. Save its image processor beside it, "
            "with processor.save_pretrained."
        )
    return Checkpoint(name, folder, config, family, whole or shards)


@contextmanager
def explaining_hub_errors(name: str) -> Iterator[None]:
    from huggingface_hub import errors

    repository = name.removeprefix(PREFIX)
    try:
        yield
    except errors.GatedRepoError as error:
        raise YoloError(
            f"{name} is gated. Ask for access at https://huggingface.co/{repository}, and run `hf auth login`."
        ) from error
    except errors.RepositoryNotFoundError as error:
        raise YoloError(
            f"The hub has no model {repository}. Check the name, or run `hf auth login` if it is private."
        ) from error
    except Exception as error:  # those of its HTTP library and of its downloader share no base class
        if isinstance(error, OSError) and error.filename:
            raise  # it is about the disk
        cause = error.__cause__ or error
        remedy = "Its first use needs the network: connect and try again"
        if isinstance(cause, errors.OfflineModeIsEnabled):
            reason = "HF_HUB_OFFLINE is set"
        elif isinstance(cause, errors.HfHubHTTPError):
            reason = f"the hub answered {cause.response.status_code} {cause.response.reason_phrase}"
            remedy = "Check the name, try again later"
        else:
            reason = str(cause).strip().partition("\n")[0] or type(cause).__name__
        raise YoloError(f"Cannot download {name} ({reason}). {remedy}, or give a folder that holds it.") from error


def download(name: str) -> Checkpoint:
    """Into Hugging Face's own cache. The weights are fetched only if the config is that of a detector."""
    switch_off_telemetry()
    from huggingface_hub import constants, snapshot_download
    from huggingface_hub.utils import disable_progress_bars

    def fetch(*patterns: str, progress: bool = False) -> Path:
        with explaining_hub_errors(name), nullcontext() if progress else disable_progress_bars():
            return Path(snapshot_download(name.removeprefix(PREFIX), allow_patterns=list(patterns)))

    _, family = read_config(name, fetch(CONFIG))
    tokenizer = TOKENIZER_FILES if family.scores == "text" else ()
    log.info("Downloading %s to %s.", name, constants.HF_HUB_CACHE)
    return read_checkpoint(name, fetch(CONFIG, *PROCESSOR_FILES, *WEIGHTS, *tokenizer, progress=sys.stderr.isatty()))
