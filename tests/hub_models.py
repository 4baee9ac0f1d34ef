"""Tiny detectors of each of Transformers' families, with random weights, saved as users save theirs."""

import string

import torch
import transformers

LABELS = {"id2label": {0: "N/A", 1: "cat", 2: "N/A", 3: "dog"}}
ENCODER_DECODER = {
    "d_model": 32,
    "encoder_layers": 1,
    "decoder_layers": 1,
    "encoder_ffn_dim": 16,
    "decoder_ffn_dim": 16,
    "encoder_attention_heads": 2,
    "decoder_attention_heads": 2,
    "num_queries": 8,
    **LABELS,
}
REAL_TIME = {
    **ENCODER_DECODER,
    "id2label": {0: "cat", 1: "dog"},
    "decoder_layers": 2,  # the second refines the boxes of the first
    "encoder_in_channels": [16, 32],
    "feat_strides": [16, 32],
    "encode_proj_layers": [1],
    "encoder_hidden_dim": 32,
    "decoder_in_channels": [32, 32],
    "num_feature_levels": 2,
}
RESNET = {
    "model_type": "rt_detr_resnet",
    "layer_type": "basic",
    "embedding_size": 8,
    "hidden_sizes": [8, 8, 16, 32],
    "depths": [1] * 4,
    "out_indices": [3, 4],
}
HGNET = {
    "model_type": "hgnet_v2",
    "stem_channels": [3, 8, 8],
    "hidden_sizes": [8, 8, 16, 32],
    "stage_in_channels": [8, 8, 8, 16],
    "stage_mid_channels": [8] * 4,
    "stage_out_channels": [8, 8, 16, 32],
    "stage_num_blocks": [1] * 4,
    "stage_numb_of_layers": [1] * 4,
    "out_indices": [3, 4],
}
VIT = {"hidden_size": 16, "num_hidden_layers": 2, "num_attention_heads": 2, "intermediate_size": 16}
TOKENS = ["!", *string.ascii_lowercase, *(f"{letter}</w>" for letter in string.ascii_lowercase)]
TOKENS += ["<|startoftext|>", "<|endoftext|>"]
OWL = {
    "projection_dim": 16,
    "text_config": {**VIT, "vocab_size": len(TOKENS), "max_position_embeddings": 24},
    "vision_config": {**VIT, "image_size": 96, "patch_size": 16},
}
SQUARE = {"size": {"height": 96, "width": 96}}
BY_EDGE = {"size": {"shortest_edge": 72, "longest_edge": 200}}
PADDED = {"size": {"max_height": 96, "max_width": 96}, "do_pad": True, "pad_size": {"height": 96, "width": 96}}

MODELS = {  # the start of the network's class, its config, and the same for the image processor
    "detr": ("Detr", {**ENCODER_DECODER, "backbone": "test_resnet"}, "Detr", BY_EDGE),
    "padded detr": ("Detr", {**ENCODER_DECODER, "backbone": "test_resnet"}, "Detr", PADDED),
    "yolos": ("Yolos", {**VIT, **LABELS, "image_size": [64, 96], "num_detection_tokens": 8}, "Yolos", BY_EDGE),
    "rt_detr": ("RTDetr", {**REAL_TIME, "backbone_config": RESNET}, "RTDetr", SQUARE),
    "rt_detr_v2": ("RTDetrV2", {**REAL_TIME, "backbone_config": RESNET, "decoder_n_levels": 2}, "RTDetr", PADDED),
    "d_fine": ("DFine", {**REAL_TIME, "backbone_config": HGNET, "depth_mult": 0.34}, "RTDetr", SQUARE),
    "owlvit": ("OwlViT", OWL, "OwlViT", SQUARE),
    "owlv2": ("Owlv2", OWL, "Owlv2", SQUARE),
}


def save_model(kind, folder):
    """Gives the network, its image processor and a tokenizer."""
    name, config, processor_name, settings = MODELS[kind]
    torch.manual_seed(0)
    network = getattr(transformers, f"{name}ForObjectDetection")(getattr(transformers, f"{name}Config")(**config))
    for parameter in network.parameters():  # some layers start at zero, which would hide what comes before them
        if parameter.ndim > 1:
            parameter.data.normal_(std=(2.5 if parameter.ndim == 4 else 1) ** 0.5 / parameter[0].numel() ** 0.5)
        elif parameter.numel() > 1:
            parameter.data += 0.2 * torch.randn_like(parameter)
    if name in ("Detr", "Yolos"):  # Transformers reports only a box's likeliest label, which may be a placeholder
        head = network.class_labels_classifier
        (head.layers[-1] if kind == "yolos" else head).bias.data[[0, 2]] -= 6
    processor = getattr(transformers, f"{processor_name}ImageProcessor")(**settings)
    tokenizer = transformers.CLIPTokenizer({token: number for number, token in enumerate(TOKENS)}, [], pad_token="!")
    for part in (network, processor, tokenizer):
        part.save_pretrained(folder)
    return network.eval(), processor, tokenizer
