"""From a checkpoint to an ONNX file like our own exports. Only this step needs torch and Transformers."""

import io
import json
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import onnx
import torch
import transformers
from huggingface_hub import constants
from safetensors.torch import load_file, save_file

from yolocli.base.errors import YoloError
from yolocli.geometry.class_names import COCO
from yolocli.geometry.framing import Framing
from yolocli.models.formats.hub.checkpoint import Checkpoint
from yolocli.models.formats.hub.networks import Embedding, Scoring, Wrapped
from yolocli.models.formats.hub.preprocessing import read_preprocessing
from yolocli.models.formats.hub.store import NETWORK
from yolocli.models.formats.hub.text import TEXT_ENCODER, TOKENIZER
from yolocli.models.formats.onnx import OURS

PLACEHOLDER = "N/A"
COCO_IDS = 91  # of which its pictures use 80


@contextmanager
def offline_and_quiet() -> Iterator[None]:
    """A config can name a backbone, or a kernel's code, for Transformers to fetch."""
    logging = transformers.logging
    offline, verbosity = constants.HF_HUB_OFFLINE, logging.get_verbosity()
    constants.HF_HUB_OFFLINE = True
    logging.set_verbosity_error()
    hook = logging.set_tqdm_hook(lambda bar, arguments, options: bar(*arguments, **options | {"disable": True}))
    try:
        with warnings.catch_warnings(action="ignore"), torch.no_grad():
            yield
    finally:
        constants.HF_HUB_OFFLINE = offline
        logging.set_verbosity(verbosity)
        logging.set_tqdm_hook(hook)


def with_own_backbone(config: dict[str, Any]) -> dict[str, Any]:
    """Transformers 4 saved only the name of DETR's timm backbone, which version 5 would look up on the hub."""
    if config.get("backbone_config") or not (config.get("backbone_kwargs") and config.get("use_timm_backbone")):
        return config
    backbone = {"model_type": "timm_backbone", "backbone": config["backbone"], **config["backbone_kwargs"]}
    return config | {"backbone": None, "backbone_kwargs": None, "backbone_config": backbone}


def load_network(checkpoint: Checkpoint) -> Any:
    """The tensors are read here, so that nothing in the folder can point Transformers to a pickle."""
    network_class = getattr(transformers, checkpoint.family.network)
    network, report = network_class.from_pretrained(
        None,
        config=network_class.config_class.from_dict(with_own_backbone(checkpoint.config)),
        state_dict={name: tensor for path in checkpoint.weights for name, tensor in load_file(path).items()},
        dtype=torch.float32,
        attn_implementation="eager",
        ignore_mismatched_sizes=True,  # they are refused below, in plainer words
        output_loading_info=True,
    )
    if missing := sorted(report["missing_keys"]):
        raise ValueError(f"its weights lack {missing[0]}")
    if report["mismatched_keys"]:
        raise ValueError("its weights do not fit its config")
    return network.eval()


def export(network: Wrapped, framing: Framing, second_output: str) -> onnx.ModelProto:
    """By tracing, which takes these networks a few seconds where torch.export takes a minute."""
    content = io.BytesIO()
    torch.onnx.export(
        network.eval(),
        (torch.zeros(1, 3, *framing.size[::-1]),),
        content,  # type: ignore[arg-type]
        input_names=["images"],
        output_names=["boxes", second_output],
        dynamic_axes=None if framing.fixed else {"images": {2: "height", 3: "width"}},
        opset_version=18,
        dynamo=False,
    )
    return onnx.load_from_string(content.getvalue())


def save_text_encoder(network: Any, source: Path, folder: Path) -> None:
    owl, config = network.base_model, network.config.text_config
    tensors = owl.text_model.state_dict() | {"projection.weight": owl.text_projection.weight}
    if config.hidden_act != "quick_gelu":
        raise ValueError(f"its text encoder uses {config.hidden_act}")
    settings = {"layers": config.num_hidden_layers, "heads": config.num_attention_heads, "eps": config.layer_norm_eps}
    save_file(tensors, folder / TEXT_ENCODER, {"settings": json.dumps(settings)})
    if not any((source / name).is_file() for name in (TOKENIZER, "vocab.json")):
        raise ValueError("it has no tokenizer")
    tokenizer = transformers.CLIPTokenizer.from_pretrained(source).backend_tokenizer
    tokenizer.no_padding()
    tokenizer.no_truncation()
    tokenizer.save(str(folder / TOKENIZER))


def learnt_classes(id2label: dict[int, str]) -> dict[int, str]:
    """Some configs name COCO's unused ids, such as hat and door. The model never finds those."""
    labels = {number: str(name) for number, name in sorted(id2label.items()) if name != PLACEHOLDER}
    if len(id2label) == COCO_IDS and set(COCO) <= set(labels.values()):
        return {number: name for number, name in labels.items() if name in COCO}
    return labels


def write_converted(checkpoint: Checkpoint, folder: Path) -> None:
    family, network = checkpoint.family, load_network(checkpoint)
    config = network.config
    processor = getattr(transformers, family.processor).from_pretrained(checkpoint.folder)
    preprocessing = read_preprocessing(processor, pads_first=config.model_type == "owlv2")
    framing = replace(preprocessing.framing, fixed=bool(getattr(config, "anchor_image_size", None)))
    framing.check(checkpoint.name)
    labels: dict[int, str] = {}
    if family.scores == "text":
        save_text_encoder(network, checkpoint.folder, folder)
        graph = export(Embedding(network, preprocessing), framing, "embeddings")
    else:
        labels = learnt_classes(config.id2label)
        scoring = Scoring(network, preprocessing, list(labels), softmax=family.scores == "softmax")
        graph = export(scoring, framing, "scores")
    description = {"classes": list(labels.values()), "framing": asdict(framing), "conf": family.conf}
    onnx.helper.set_model_props(graph, {OURS: json.dumps(description)})
    onnx.save(graph, folder / NETWORK)


def convert(checkpoint: Checkpoint, folder: Path) -> None:
    try:
        with offline_and_quiet():
            write_converted(checkpoint, folder)
    except YoloError:
        raise
    except Exception as error:  # a damaged or unusual checkpoint can fail anywhere in Transformers
        if isinstance(error, OSError) and error.errno:
            raise  # it is about the disk
        reason = str(error).strip().partition("\n")[0].partition(". ")[0].rstrip(".:") or type(error).__name__
        raise YoloError(
            f"Cannot convert {checkpoint.name}: {reason[:200]}. Save it and its processor again with save_pretrained, "
            "or use another model."
        ) from error
