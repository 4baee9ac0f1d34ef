"""Rounding is written into a graph, and OpenVINO turns it into integer kernels."""

from collections.abc import Iterable, Mapping

import numpy as np

from yolocli.engines.openvino.core import compile_model, ops, ov
from yolocli.engines.openvino.rewrites import (
    CONVOLUTIONS,
    as_type,
    constant,
    floats,
    fold_constants,
    insert_after,
    nodes,
    per_channel,
    readers,
    taking_bytes,
)
from yolocli.models.layers import Weighted
from yolocli.models.model import ModelInfo
from yolocli.models.rounding import in_steps, with_level_at_zero

# By a layer's name, [3, channels]: the least, the greatest and the mean value of each channel of its input.
Ranges = Mapping[str, np.ndarray]

MIN_CHANNELS, MIN_INPUTS = 8, 24  # of a filter. Smaller ones gain nothing in int8, and lose most.


def set_kernel(layer: ov.Node, whole: np.ndarray, steps: np.ndarray) -> None:
    kernel = ops.multiply(ops.convert(ops.constant(np.ascontiguousarray(whole)), "f32"), floats(steps))
    if layer.get_type_name() == "GroupConvolution":
        kernel = ops.reshape(kernel, list(layer.get_input_shape(1)), special_zero=False)
    layer.input(1).replace_source_output(kernel.output(0))


def quantise_table(graph: ov.Model, info: ModelInfo) -> ov.Model:
    """The table's layers, by the one range for each that training found. `models/quantise.py` simulates this."""
    names = [f"layers.{row}.conv" for row, layer in enumerate(info.architecture.layers) if isinstance(layer, Weighted)]
    ranges = dict(zip(names, info.input_ranges, strict=True))
    for layer in nodes(graph, *CONVOLUTIONS, "MatMul"):
        name, kernel = layer.get_friendly_name(), constant(layer.input_value(1))
        if name in ranges and kernel is not None:
            ends = [floats(end) for end in with_level_at_zero(*ranges[name])]
            layer.input(0).replace_source_output(ops.fake_quantize(layer.input_value(0), *ends, *ends, 256).output(0))
            set_kernel(layer, *in_steps(kernel.reshape(-1, *kernel.shape[2:]) if kernel.ndim == 5 else kernel))
    return graph


def layers_that_bear_int8(graph: ov.Model) -> list[ov.Node]:
    """Full convolutions over maps, but for the smallest, and the last ones, which give the boxes and scores."""
    chosen, leading_to_one = [], set()
    for node in reversed(graph.get_ordered_ops()):
        is_hidden = any(reader.get_name() in leading_to_one for reader in readers(node))
        kernel = constant(node.input_value(1)) if node.get_type_name() == "Convolution" else None
        if kernel is not None and kernel.ndim == 4 and kernel.shape[1] >= MIN_CHANNELS and kernel[0].size >= MIN_INPUTS:
            leading_to_one.add(node.get_name())
            if is_hidden and node.get_input_partial_shape(0)[3] != ov.Dimension(1):
                chosen.append(node)
        elif is_hidden:
            leading_to_one.add(node.get_name())
    return chosen[::-1]


def measure_ranges(graph: ov.Model, pictures: Iterable[np.ndarray]) -> Ranges:
    """Over these [H, W, 3] bytes, for the layers that bear int8."""
    graph = graph.clone()
    layers = layers_that_bear_int8(graph)
    reductions = (ops.reduce_min, ops.reduce_max, ops.reduce_mean)
    outputs = [ops.concat([reduce(layer.input_value(0), [2, 3]) for reduce in reductions], 0) for layer in layers]
    probe = taking_bytes(ov.Model(outputs, graph.get_parameters()))
    _, height, width, _ = probe.input().get_partial_shape()
    compiled = compile_model(probe, [1, height, width, 3], streams=1, bfloat16=False)
    seen = zip(*(compiled(picture[None]).to_tuple() for picture in pictures), strict=True)
    return {
        layer.get_friendly_name(): np.stack((low.min(0), high.max(0), mean.mean(0)))
        for layer, (low, high, mean) in zip(layers, (np.stack(one, 1) for one in seen), strict=True)
    }


def input_levels(kernel: np.ndarray, low: np.ndarray, high: np.ndarray, padded: bool) -> tuple[np.ndarray, np.ndarray]:
    """For each channel of a layer's input, the step between its 256 levels, and which of them is zero.

    A channel's step is also a factor of its weights, so fine steps make coarse weights. The steps meet halfway between
    what suits the one and the other, as in SmoothQuant (Xiao et al., 2022).
    """
    low, high = np.minimum(low, 0), np.maximum(high, 0)
    span = np.maximum(high - low, max(1e-3 * (high - low).max(), 1e-6))
    zero = 255 * -low / span
    finest = span / 255
    if padded:  # the padding is one level for all channels
        zero = np.full_like(zero, np.clip(np.ceil(np.median(zero)), low.any(), 254))
        finest = np.max([finest, high / (255 - zero), -low / np.maximum(zero, 1)], 0)
    relative = kernel / abs(kernel).max((1, 2, 3), keepdims=True).clip(1e-12)
    balance = np.sqrt(span / np.sqrt(np.square(relative).mean((0, 2, 3))).clip(1e-3))
    return balance * (finest / balance).max(), zero.round()


def quantise_channels(graph: ov.Model, ranges: Ranges) -> ov.Model:
    """By a range for each channel, which networks with depthwise convolutions need."""
    for layer in nodes(graph, "Convolution"):
        if layer.get_friendly_name() in ranges:
            quantise_layer(layer, *ranges[layer.get_friendly_name()].astype(float))
    return graph


def quantise_layer(layer: ov.Node, low: np.ndarray, high: np.ndarray, mean: np.ndarray) -> None:
    kernel, settings = layer.input_value(1).get_node().data.astype(np.float32), layer.get_attributes()
    padded = kernel.shape[2:] != (1, 1) or any(settings["pads_begin"] + settings["pads_end"])
    step, zero = input_levels(kernel, low, high, padded)
    # Without padding, the zeros go into the bias, and the layer takes plain bytes: the quickest case on any CPU.
    common_zero = zero[0] if padded else 0
    ends = per_channel(-zero * step), per_channel((255 - zero) * step), floats(-common_zero), floats(255 - common_zero)
    float_type = layer.get_output_element_type(0)
    source = as_type(layer.input_value(0), ov.Type.f32)
    layer.input(0).replace_source_output(ops.fake_quantize(source, *ends, 256).output(0))
    whole, steps = in_steps(kernel * step.astype(np.float32)[:, None, None])
    set_kernel(layer, whole, steps)
    layer.validate_and_infer_types()
    rounded = whole.sum((2, 3)) * steps[..., 0, 0]  # [filters, channels]
    # The second part makes good what rounding the weights does to the mean of the output.
    bias = rounded @ (common_zero - zero) + (kernel.sum((2, 3)) - rounded / step) @ mean
    insert_after(layer.output(0), lambda output: as_type(ops.add(output, per_channel(bias)).output(0), float_type))


def with_float_weights(graph: ov.Model) -> ov.Model:
    """A copy that rounds as the graph does, and multiplies in floats."""
    graph = graph.clone()
    fold_constants(graph)
    return graph
