"""OWL-ViT and OWLv2, whose classes are any names. The converted network serves all names, which enter after it."""

from collections.abc import Sequence
from dataclasses import replace

from yolocli.base.errors import YoloError
from yolocli.geometry.class_names import tidy
from yolocli.models.formats.hub.layouts import ByName
from yolocli.models.formats.hub.text import TextEncoder, unit
from yolocli.models.formats.onnx import OnnxModel

PROMPTS = ("{}", "a {}", "a photo of a {}")  # their mean finds more than any one of them
MAX_NAMES = 500


def with_names(model: OnnxModel, names: Sequence[str]) -> OnnxModel:
    names = tuple(dict.fromkeys(tidy(str(name)) for name in names))
    if not all(names):
        raise YoloError("A class has an empty name. Leave it out.")
    if len(names) > MAX_NAMES:
        raise YoloError(f"{len(names):,} classes are over the limit of {MAX_NAMES:,}. Name fewer.")
    encoder = TextEncoder(model.file.parent)
    prompts = [[prompt.format(name.replace("_", " ")) for prompt in PROMPTS] for name in names]
    for name, texts in zip(names, prompts, strict=True):
        if not all(map(encoder.fits, texts)):
            raise YoloError(f"'{name[:60]}' is too long a name for {model.name}. Use a few plain words.")
    vectors = encoder([text for texts in prompts for text in texts]).reshape(len(names), len(PROMPTS), -1)
    return replace(model, info=replace(model.info, classes=names), layout=ByName(unit(vectors.sum(1))))
