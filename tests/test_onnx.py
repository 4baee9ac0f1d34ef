from pathlib import Path

import numpy as np
import onnx
import pytest
from media import SAMPLE, candidates, sample_picture, shared
from onnx import TensorProto, helper, numpy_helper

from yolocli import Detector
from yolocli.geometry.boxes import iou

CASES = Path(__file__).parent / "conformance"
NAMES = "{0: 'cat', 1: 'dog'}"


def constant_model(outputs, **metadata):
    """A graph of 64 x 64 pictures that always gives these arrays. The last may be given in parts, to be joined."""
    parts = outputs[-1] if isinstance(outputs[-1], tuple) else ()
    outputs = [*outputs[:-1], *parts] if parts else outputs
    nodes = [
        helper.make_node("ReduceMean", ["images"], ["mean"], keepdims=0),
        helper.make_node("Sub", ["mean", "mean"], ["zero"]),
    ]
    nodes += [helper.make_node("Add", ["zero", f"c{n}"], [f"output{n}"]) for n in range(len(outputs))]
    arrays = [np.array(output, np.float32) for output in outputs]
    shapes = {f"output{n}": array.shape for n, array in enumerate(arrays)}
    if parts:
        nodes.append(helper.make_node("Concat", list(shapes), ["joined"], axis=2))
        shapes = {"joined": np.concatenate(arrays, 2).shape}
    graph = helper.make_graph(
        nodes,
        "constant",
        [helper.make_tensor_value_info("images", TensorProto.FLOAT, [1, 3, 64, 64])],
        [helper.make_tensor_value_info(name, TensorProto.FLOAT, shape) for name, shape in shapes.items()],
        [numpy_helper.from_array(array, f"c{n}") for n, array in enumerate(arrays)],
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=9)
    helper.set_model_props(model, metadata)
    onnx.save(model, "m.onnx")
    return "m.onnx"


@pytest.mark.parametrize("engine", ["openvino", "onnxruntime"])
@pytest.mark.parametrize(
    ("output", "metadata"),
    [
        ([[20, 32, 20, 16, 0.8, 0.1, 1], [0] * 7], {}),
        (np.transpose([[20, 32, 20, 16, 0.1, 0.8]] + [[0] * 6] * 9), {"task": "detect"}),
        ([[10, 24, 30, 40, 0.8, 1], [0] * 6], {"task": "detect", "end2end": "True"}),
    ],
    ids=["v5", "v8", "26"],
)
def test_each_layout_is_decoded_and_taken_out_of_its_letterbox(engine, output, metadata):
    detector = Detector(constant_model([[output]], names=NAMES, **metadata), engine=engine, device="cpu")
    (found,) = detector(np.zeros((64, 128, 3), np.uint8))
    assert (found.name, found.score, found.box) == ("dog", pytest.approx(0.8), (20, 16, 60, 48))


@pytest.mark.parametrize(
    ("shapes", "metadata", "words"),
    [
        ([(1, 38, 9), (1, 32, 4, 4)], {"names": NAMES, "task": "segment"}, "segmentation"),
        ([(1, 9, 39), (1, 32, 4, 4)], {"names": NAMES}, "segmentation"),
        ([(1, 56, 9)], {"names": NAMES, "task": "pose"}, "pose"),
        ([(1, 6, 84)], {}, "--names"),
        ([(1, 6, 9)], {}, "no YOLO layout"),
        ([(1, 336, 85)], {}, "no YOLO layout"),
        ([(1, 84, 4), (1, 84, 2)], {"names": NAMES}, "no YOLO layout"),
        ([(1, 3, 8, 8, 7), (1, 3, 4, 4, 7)], {"names": NAMES}, "box decoding"),
        ([(1, 11, 9)], {"names": NAMES}, "no YOLO layout"),
        ([(1, 6, 9)], {"names": "__import__('os')"}, "damaged"),
    ],
)
def test_other_models_are_refused_by_name(yolo, shapes, metadata, words):
    yolo("detect", "--sample", "--model", constant_model(list(map(np.zeros, shapes)), **metadata)).refused(words)


@pytest.mark.parametrize("engine", ["openvino", "onnxruntime"])
@pytest.mark.parametrize("ending", [([[[0.8]]], [[[1]]]), ([[[0.1, 0.8]]],)], ids=["best class", "every class"])
def test_rt_detr_s_centres_are_shares_of_a_stretched_picture(engine, ending):
    path = constant_model([([[[0.25, 0.5, 0.25, 0.5]]], *ending)], names=NAMES, task="detect", head="RTDETRDecoder")
    (found,) = Detector(path, engine=engine, device="cpu")(np.zeros((64, 128, 3), np.uint8))
    assert (found.name, found.score, found.box) == ("dog", pytest.approx(0.8), (16, 16, 48, 48))


@pytest.mark.parametrize("place", [0, 3])
def test_yolov5_of_2021_has_raw_grids_and_no_names(place):
    rows = np.zeros((1, 252, 85))
    rows[0, 0, [0, 1, 2, 3, 4, 5 + 16]] = 20, 32, 20, 16, 0.8, 1
    outputs = [np.full((1, 3, side, side, 85), -9) for side in (8, 4, 2)]
    outputs.insert(place, rows)
    (found,) = Detector(constant_model(outputs), device="cpu")(np.zeros((64, 128, 3), np.uint8))
    assert (found.name, found.box) == ("dog", (20, 16, 60, 48))


@pytest.mark.parametrize("engine", ["openvino", "onnxruntime"])
@pytest.mark.parametrize("column", [[0.5, 0.5, 0.2, 0.2, 0, 1], [30, 30, 20, 20, -7, 3]], ids=["shares", "logits"])
def test_values_in_other_units_are_refused(yolo, engine, column):
    path = constant_model([np.transpose([column] * 84)[None]], names=NAMES, task="detect")
    yolo("detect", "--sample", "--model", path, "--engine", engine).refused("no YOLO layout")


FREE_SIZE = """<ir_version: 9, opset_import: ["": 17]>
free (float[batch, 3, height, width] images) => (float[batch, rows, columns] output)
<int64[1] best = {300}, int64[3] flat = {1, 1, -1}, float[4] twice = {1, 1, 2, 2},
 float[1, 1, 6] row = {1, 1, 9, 9, 0.9, 1}>
{
    fine = MaxPool <kernel_shape = [1, 1], strides = [32, 32]> (images)
    coarse = MaxPool <kernel_shape = [1, 1], strides = [2, 2]> (fine)
    enlarged = Resize(coarse, "", twice)
    joined = Concat <axis = 1> (fine, enlarged)
    cells = MaxPool <kernel_shape = [1, 1], strides = [8, 8]> (images)
    listed = Reshape(cells, flat)
    values, places = TopK(listed, best)
    first = ReduceMax(joined)
    second = ReduceMax(values)
    seen = Add(first, second)
    zero = Sub(seen, seen)
    spread = Add(zero, row)
    output = ReduceMax <axes = [0], keepdims = 0> (spread)
}"""


@pytest.mark.parametrize("engine", ["openvino", "onnxruntime"])
def test_a_free_size_is_padded_to_the_stride_and_to_enough_cells(engine):
    """Like a P6 model, this graph needs multiples of 64. Like YOLO26, it picks the best 300 of its cells."""
    model = onnx.parser.parse_model(FREE_SIZE)
    helper.set_model_props(model, {"names": NAMES, "task": "detect", "stride": "64", "imgsz": "[320, 320]"})
    onnx.save(model, "m.onnx")
    detector = Detector("m.onnx", engine=engine, device="cpu", precision="float32")
    for shape, size in (((210, 320), (320, 256)), ((10, 320), (320, 128))):
        result = next(detector.stream([np.zeros((*shape, 3), np.uint8)]))
        assert result.candidates.placement.size == size
        assert result.candidates.scores.tolist() == [[0, pytest.approx(0.9)]]
    assert detector(np.zeros((320, 320, 3), np.uint8))[0].box == (1, 1, 9, 9)


def test_a_real_export_finds_the_astronaut_and_the_cat():
    found = Detector(shared("models/yolov8n-int8.onnx"), classes=["person", "cat", "sofa"])(sample_picture())
    assert {item.name for item in found} == {"person", "cat"}


def test_a_foreign_export_in_the_cpu_s_own_precision_finds_what_float32_does():
    path = shared("models/yolov8n-int8.onnx")
    found, exact = (Detector(path, conf=0.5, device="cpu", precision=p)(sample_picture()) for p in ("auto", "float32"))
    assert iou(found.boxes[:, None], exact.boxes[None]).max(0).min() > 0.97
    assert found.scores == pytest.approx(exact.scores, abs=0.03)


@pytest.mark.parametrize("model", ["fast", CASES / "v1.weights", CASES / "v3-tiny.weights"])
def test_an_export_gives_the_same_results(yolo, model):
    assert yolo("export", "--model", model, "-o", "m.onnx").code == 0
    assert str(Path(__file__).parents[1]).encode() not in Path("m.onnx").read_bytes()
    expected = candidates(Detector(model, engine="torch", device="cpu").engine, sample_picture())
    for engine in ("onnxruntime", "openvino"):
        found = candidates(Detector("m.onnx", engine=engine, device="cpu").engine, sample_picture())
        np.testing.assert_allclose(found.boxes, expected.boxes, rtol=1e-3, atol=0.05)
        np.testing.assert_allclose(found.scores, expected.scores, atol=1e-3)
    yolo("export", "--model", model, "-o", "m.onnx").refused("--overwrite")


def test_an_int8_export_is_small_and_finds_the_same(yolo):
    assert yolo("export", "--fast", "--int8", SAMPLE, "--imgsz", 224).code == 0
    path = Path("runs/export/fast-int8.onnx")
    assert path.stat().st_size < 6e6
    expected = Detector("fast", imgsz=224, precision="float32")(sample_picture())
    found = Detector(path, engine="onnxruntime", device="cpu")(sample_picture())
    assert iou(found.boxes, expected.boxes[0]).max() > 0.85
    assert found.scores[0] == pytest.approx(expected.scores[0], abs=0.06)


def test_bench_says_when_weights_are_random(yolo):
    outcome = yolo("bench", "--model", "yolov3-tiny", "--imgsz", 64, "--seconds", 0.1, "--precision", "int8")
    assert all(word in outcome.out for word in ("random", "int8", "Titan X"))
    assert "random" in outcome.err
