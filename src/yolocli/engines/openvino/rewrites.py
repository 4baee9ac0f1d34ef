"""Faster ways to compute the same graph. Each changes the graph that it is given."""

from collections.abc import Callable

import numpy as np

from yolocli.engines.openvino.core import ops, ov, passes

CONVOLUTIONS = ("Convolution", "GroupConvolution")


def nodes(graph: ov.Model, *kinds: str) -> list[ov.Node]:
    """In the order in which they run."""
    return [node for node in graph.get_ordered_ops() if node.get_type_name() in kinds]


def readers(node: ov.Node) -> list[ov.Node]:
    return [port.get_node() for output in node.outputs() for port in output.get_target_inputs()]


def value_readers(output: ov.Output) -> list[ov.Input]:
    return [port for port in output.get_target_inputs() if port.get_node().get_type_name() != "ShapeOf"]


def constant(output: ov.Output) -> np.ndarray | None:
    """None if it is computed."""
    node = output.get_node()
    return node.data if node.get_type_name() == "Constant" else None


def floats(values: np.ndarray | float) -> ov.Node:
    return ops.constant(np.array(values, np.float32, order="C"))


def per_channel(values: np.ndarray) -> ov.Node:
    return floats(values.reshape(1, -1, 1, 1))


def as_type(output: ov.Output, wanted: ov.Type) -> ov.Output:
    """An ONNX file may be in float16."""
    return output if output.get_element_type() == wanted else ops.convert(output, wanted).output(0)


def insert_after(output: ov.Output, make: Callable[[ov.Output], ov.Output]) -> None:
    ports = output.get_target_inputs()
    made = make(output)
    for port in ports:
        port.replace_source_output(made)


def fold_constants(graph: ov.Model) -> None:
    graph.validate_nodes_and_infer_types()
    manager = passes.Manager()
    manager.register_pass(passes.ConstantFolding())
    manager.run_passes(graph)


def affine_after(output: ov.Output, channels: int) -> tuple[ov.Output, np.ndarray, np.ndarray]:
    """Follow a map for as long as its channels are only scaled and shifted. Gives the end, the scales, the shifts."""
    scale, shift = np.ones(channels), np.zeros(channels)
    while len(ports := value_readers(output)) == 1:
        (reader,) = ports
        node = reader.get_node()
        kind = node.get_type_name()
        if kind not in ("Add", "Subtract", "Multiply", "Divide") or reader.get_index():
            break
        values = constant(node.input_value(1))
        if values is None or values.shape not in ((), (1,), (1, 1, 1, 1), (channels, 1, 1), (1, channels, 1, 1)):
            break
        values = values.ravel().astype(float)
        if kind in ("Add", "Subtract"):
            shift = shift + (values if kind == "Add" else -values)
        else:
            factor = values if kind == "Multiply" else 1 / values
            scale, shift = scale * factor, shift * factor
        output = node.output(0)
    return output, scale, shift


def fold_norms(graph: ov.Model) -> None:
    """Batch norm, which comes as plain arithmetic, goes into the convolution before it."""
    for conv in nodes(graph, *CONVOLUTIONS):
        if (kernel := constant(conv.input_value(1))) is None:
            continue
        filters = kernel.shape[:-3]  # of a grouped convolution: the groups, and the filters in each
        end, scale, shift = affine_after(conv.output(0), int(np.prod(filters)))
        if (scale != 1).any():
            conv.input(1).replace_source_output(floats(kernel * scale.reshape(*filters, 1, 1, 1)).output(0))
            end.replace(ops.add(conv, per_channel(shift)).output(0))


def convolve_before_upsampling(graph: ov.Model) -> None:
    """A 1 x 1 convolution over an upsampled map and a fine one does a quarter of the first part on the coarse map."""
    for conv in nodes(graph, "Convolution"):
        kernel, joined, settings = constant(conv.input_value(1)), conv.input_value(0).get_node(), conv.get_attributes()
        if kernel is None or joined.get_type_name() != "Concat" or joined.get_input_size() != 2:
            continue
        upsampled, fine = joined.input_value(0).get_node(), joined.input_value(1)
        pointwise = kernel.shape[2:] == (1, 1) == tuple(settings["strides"]) and not any(settings["pads_begin"])
        if not pointwise or upsampled.get_type_name() != "Interpolate":
            continue
        coarse, shared = upsampled.input_value(0), any(len(readers(node)) > 1 for node in (upsampled, joined))
        channels = coarse.get_partial_shape()[1].get_length()
        end, scale, shift = affine_after(conv.output(0), len(kernel))
        if shared or joined.get_attributes()["axis"] != 1 or (scale != 1).any():
            continue
        halves = []
        for name, source, part in zip(("coarse", "fine"), (coarse, fine), np.split(kernel, [channels], 1), strict=True):
            halves.append(ops.convolution(source, floats(part), [1, 1], [0, 0], [0, 0], [1, 1]))
            halves[-1].set_friendly_name(f"{conv.get_friendly_name()}:{name}")
        upsampled.input(0).replace_source_output(halves[0].output(0))
        upsampled.validate_and_infer_types()
        end.replace(ops.add(ops.add(halves[1], per_channel(shift)), upsampled).output(0))


def with_best_scores(graph: ov.Model) -> ov.Model:
    """A third output has each box's best score, so that Python need not read every class of every box."""
    boxes, scores = (result.input_value(0) for result in graph.get_results())
    return ov.Model([boxes, scores, ops.reduce_max(scores, [2]).output(0)], graph.get_parameters())


def normalised_in_rows(pictures: ov.Node, scale: np.ndarray, shift: np.ndarray) -> ov.Node:
    """[B, H, W, 3] bytes as floats. With the colours as an axis, OpenVINO would sort them into planes and back."""
    shape = ops.shape_of(pictures)
    scales, shifts = (ops.tile(floats(values), ops.gather(shape, [2], 0)) for values in (scale, shift))
    rows = ops.convert(ops.reshape(pictures, [0, 0, -1], special_zero=True), "f32")
    return ops.reshape(ops.add(ops.multiply(rows, scales), shifts), shape, special_zero=False)


def taking_bytes(graph: ov.Model) -> ov.Model:
    """A graph that takes [B, 3, H, W] RGB from 0 to 1 comes to take [B, H, W, 3] bytes."""
    (images,) = graph.get_parameters()
    batch, _, height, width = images.get_partial_shape()
    pictures = ops.parameter(ov.PartialShape([batch, height, width, ov.Dimension(3)]), ov.Type.u8)
    end, scale, shift = affine_after(images.output(0), 3)
    if any(port.get_node().get_type_name() == "FakeQuantize" for port in value_readers(images.output(0))):
        values = ops.divide(ops.convert(pictures, "f32"), floats(255))  # the first layer will take the very bytes
    else:
        values = normalised_in_rows(pictures, scale / 255, shift)
    planes = as_type(ops.transpose(values, [0, 3, 1, 2]).output(0), images.get_element_type())
    for output in (end, images.output(0)):  # others may still ask for the shape
        for port in output.get_target_inputs():
            port.replace_source_output(planes)
    graph = ov.Model(graph.get_results(), [pictures])
    graph.validate_nodes_and_infer_types()
    return graph
