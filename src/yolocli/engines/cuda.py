"""torch on an NVIDIA GPU. A frame's bytes go in and candidates come out, for the price of two graph launches."""

import itertools
import math
import threading
from collections import OrderedDict
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import numpy as np
import torch
from torch import Tensor

from yolocli.engines.base import Runner
from yolocli.engines.precision import answer_of, note_step_down, works_here
from yolocli.engines.scaling import Layout, Scaler, Stored, plainly_stored
from yolocli.engines.torch import TorchEngine
from yolocli.geometry.framing import Framing, Placement
from yolocli.geometry.selection import Candidates
from yolocli.media.frame import Frame
from yolocli.models.model import Model
from yolocli.models.network import Network
from yolocli.models.rewrites import fewer_kernels

MAX_EAGER = 16  # pictures of one layout, after which their scaling is worth a graph too
KEPT_UPLOADS = 8  # by a runner for each lane. Each pins a batch of whole frames.
MAX_BATCH = 8
BATCH_PIXELS = 8 * 512**2  # larger inputs fill a GPU in smaller batches, and might not fit in larger ones
# torch allows one capture at a time in a process, and keeps cuDNN's choice of kernels by thread.
RECORDER = ThreadPoolExecutor(1, "yolo-recorder")

Record = Callable[[Callable[[], None]], torch.cuda.CUDAGraph]


def pinned(shape: Sequence[int], dtype: torch.dtype) -> Tensor:
    """Host memory that the GPU copies to and from by itself.

    When torch frees such memory, it records an event on each stream that used it. That would spoil a graph which is
    being captured on the stream. Our callers wait for their copies, so they get a view that torch does not track.
    """
    lead = 64  # torch knows its allocations by their first address
    whole = torch.empty(lead + math.prod(shape), dtype=dtype, pin_memory=True)
    return torch.from_numpy(whole.numpy()[lead:].reshape(shape))


class Forward:
    """From a network's input of one shape to pinned memory: the boxes, the scores, and each box's best score."""

    def __init__(self, network: Network, size: tuple[int, int], batch: int, record: Record) -> None:
        self.network = network
        self.input = network.blocks()[0].conv.weight.new_zeros(batch, size[1], size[0], 3).permute(0, 3, 1, 2)
        self.staged: list[Tensor] = []
        self.graph = record(self)

    def __call__(self) -> None:
        boxes, scores = self.network(self.input)
        outputs = torch.cat((boxes, scores), -1), scores.amax(-1)
        if not self.staged:
            self.staged = [pinned(output.shape, torch.float32) for output in outputs]
            self.rows, self.best = (staged.numpy() for staged in self.staged)
        for staged, output in zip(self.staged, outputs, strict=True):
            staged.copy_(output, non_blocking=True)

    def candidates(self, count: int, placement: Placement, floor: float | None) -> list[Candidates]:
        """Of the first `count` frames, copied out. Few boxes pass a floor, and the CPU reads no other's scores."""
        above = self.best[:count] > floor if floor is not None else np.ones_like(self.best[:count], bool)
        chosen = above.nonzero()
        rows, best = self.rows[chosen], self.best[chosen]
        spans = itertools.pairwise(chosen[0].searchsorted(range(count + 1)).tolist())
        return [
            Candidates(rows[start:end, :4], rows[start:end, 4:], placement, best[start:end]) for start, end in spans
        ]


class Upload:
    """From pinned memory to a network's input, for frames of one layout."""

    def __init__(self, layout: Layout, forward: Forward) -> None:
        self.layout, self.forward, self.scale = layout, forward, Scaler(layout, forward.input.device)
        lengths = [height * pitch for _, height, pitch in layout.planes]
        self.staged = pinned((len(forward.input), sum(lengths)), torch.uint8)
        self.slots = [[plane.numpy() for plane in frame.split(lengths)] for frame in self.staged]
        self.graph: torch.cuda.CUDAGraph | None = None
        self.uses = 0

    def fill(self, frames: Sequence[Stored]) -> None:
        for slot, (_, planes) in zip(self.slots, frames, strict=False):
            for staged, plane in zip(slot, planes, strict=True):
                staged[:] = np.frombuffer(plane, np.uint8)

    def __call__(self) -> None:
        self.forward.input.copy_(self.scale(self.staged.to(self.forward.input.device, non_blocking=True)))


class Lane:
    """A stream with graphs and buffers of its own, so that one lane copies while another computes."""

    def __init__(self, network: Network, gpu: torch.device) -> None:
        self.network, self.pool = network, torch.cuda.graph_pool_handle()
        # Nothing runs on the second. So cuBLAS's workspace for it lies in this lane's pool, which outlasts any graph.
        self.stream, self.recording = torch.cuda.Stream(gpu), torch.cuda.Stream(gpu, priority=-1)
        self.forwards: dict[tuple[tuple[int, int], int], Forward] = {}

    def record(self, work: Callable[[], None]) -> torch.cuda.CUDAGraph:
        @torch.inference_mode()
        def on_recorder() -> torch.cuda.CUDAGraph:
            graph = torch.cuda.CUDAGraph()
            with torch.cuda.stream(self.stream):  # the caller is in `with self.stream`, which torch 2.11 cannot nest
                work()  # kernels are chosen and loaded on first use, which a graph cannot hold
            self.stream.synchronize()
            with self.recording:
                graph.capture_begin(self.pool, capture_error_mode="relaxed")  # other lanes go on running
                try:
                    work()
                finally:
                    graph.capture_end()
            return graph

        return RECORDER.submit(on_recorder).result()

    def forward_for(self, size: tuple[int, int], batch: int) -> Forward:
        if (size, batch) not in self.forwards:
            self.forwards[size, batch] = Forward(self.network, size, batch, self.record)
        return self.forwards[size, batch]


class Lanes:
    """Lends each lane to one caller at a time. A lone caller always gets the same."""

    def __init__(self, lanes: list[Lane]) -> None:
        self.all, self.idle, self.free = lanes, list(lanes), threading.Semaphore(len(lanes))

    @contextmanager
    def borrow(self) -> Iterator[Lane]:
        with self.free:
            lane = self.idle.pop()
            try:
                yield lane
            finally:
                self.idle.append(lane)


class CudaRunner(Runner):
    """Holds the buffers and graphs that scale its frames. With `steady`, the graphs are recorded at once."""

    def __init__(self, framing: Framing, lanes: Lanes, batch: int, steady: bool) -> None:
        self.framing, self.lanes, self.batch, self.steady = framing, lanes, batch, steady
        self.uploads: dict[Lane, OrderedDict[tuple[Layout, int], Upload]] = {lane: OrderedDict() for lane in lanes.all}

    def prepare(self, frame: Frame) -> Stored:
        return plainly_stored(frame, self.framing)

    def infer(self, prepared: Sequence[Stored]) -> list[Candidates]:
        return self.infer_above(prepared, None)

    def infer_above(self, prepared: Sequence[Stored], floor: float | None) -> list[Candidates]:
        alike = (list(frames) for _, frames in itertools.groupby(prepared, lambda stored: stored[0]))
        with self.lanes.borrow() as lane:
            return [candidates for frames in alike for candidates in self.run(lane, frames, floor)]

    def upload_for(self, lane: Lane, layout: Layout, batch: int) -> Upload:
        uploads = self.uploads[lane]
        upload = uploads.pop((layout, batch), None) or Upload(layout, lane.forward_for(layout.placement.size, batch))
        uploads[layout, batch] = upload
        if len(uploads) > KEPT_UPLOADS:
            uploads.popitem(last=False)
        upload.uses += 1
        if upload.graph is None and (self.steady or upload.uses > MAX_EAGER):
            upload.graph = lane.record(upload)
        return upload

    @torch.inference_mode()
    def run(self, lane: Lane, frames: Sequence[Stored], floor: float | None) -> list[Candidates]:
        """Frames of one layout. Several run as a whole batch, whose spare slots are computed and left out."""
        with lane.stream:
            upload = self.upload_for(lane, frames[0][0], 1 if len(frames) == 1 else self.batch)
            upload.fill(frames)
            upload.graph.replay() if upload.graph else upload()
            upload.forward.graph.replay()
        lane.stream.synchronize()
        return upload.forward.candidates(len(frames), upload.layout.placement, floor)


class CudaEngine(TorchEngine):
    name, lanes = "CUDA graphs", 2

    def __init__(self, model: Model, framing: Framing, device: str, exact: bool) -> None:
        super().__init__(model, framing, device, torch.float32 if exact else torch.float16)
        self.batch = min(max(BATCH_PIXELS // framing.imgsz**2, 1), MAX_BATCH)
        self.network, self.device = fewer_kernels(self.network), torch.cuda.get_device_name(self.place)
        torch.cuda.current_stream(self.place).synchronize()  # the lanes read the weights from other streams
        self.streams = Lanes([Lane(self.network, self.place) for _ in range(self.lanes)])

    def shape_of(self, frame: Frame | None) -> tuple[int, int] | None:
        """The frame's own size, since the device does the scaling."""
        return frame.size if frame else None

    def make_runner(self, shape: tuple[int, int] | None, parallel: bool) -> Runner:
        return CudaRunner(self.framing, self.streams, self.batch, steady=shape is not None)


def open_cuda(model: Model, framing: Framing, device: str, exact: bool) -> CudaEngine:
    """In float16, unless that fails here, as it has on GTX 16xx cards."""
    engine = CudaEngine(model, framing, device, exact)
    machine = f"{engine.device} {torch.__version__}"
    if exact or works_here(engine, model, machine, lambda: answer_of(TorchEngine(model, framing))):
        return engine
    note_step_down(engine, model)
    return CudaEngine(model, framing, device, exact=True)
