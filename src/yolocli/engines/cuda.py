"""torch on an NVIDIA GPU. A frame's bytes go in and candidates come out, for the price of two graph launches."""

import itertools
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import torch
from torch import Tensor

from yolocli.engines.scaling import Layout, Scaler, Stored, plainly_stored
from yolocli.engines.torch import TorchEngine
from yolocli.models.model import Model
from yolocli.models.network import Network
from yolocli.models.rewrites import fewer_kernels
from yolocli.result import Candidates
from yolocli.sizes import Framing
from yolocli.video.frame import Frame

MAX_BATCH = 8
BATCH_PIXELS = 8 * 512**2  # larger inputs fill a GPU in smaller batches, and might not fit in larger ones
# torch allows one capture at a time in a process, and keeps cuDNN's choice of kernels by thread.
RECORDER = ThreadPoolExecutor(1, "yolo-recorder")


class Upload:
    """From pinned memory to a network's input, for frames of one layout."""

    def __init__(self, layout: Layout, target: Tensor) -> None:
        self.layout, self.target, self.scale = layout, target, Scaler(layout, target.device)
        lengths = [height * pitch for _, height, pitch in layout.planes]
        self.staged = torch.empty(len(target), sum(lengths), dtype=torch.uint8, pin_memory=True)
        self.slots = [[plane.numpy() for plane in frame.split(lengths)] for frame in self.staged]
        self.graph: torch.cuda.CUDAGraph | None = None

    def fill(self, frames: Sequence[Stored]) -> None:
        for slot, (_, planes) in zip(self.slots, frames, strict=False):
            for staged, plane in zip(slot, planes, strict=True):
                staged[:] = np.frombuffer(plane, np.uint8)  # type: ignore[call-overload]

    def __call__(self) -> None:
        self.target.copy_(self.scale(self.staged.to(self.target.device, non_blocking=True)))


class Forward:
    """From a network's input of one shape to pinned memory: the boxes, the scores, and each box's best score."""

    def __init__(self, network: Network, size: tuple[int, int], batch: int) -> None:
        self.network = network
        self.input = network.blocks()[0].conv.weight.new_zeros(batch, size[1], size[0], 3).permute(0, 3, 1, 2)
        self.staged: Tensor | None = None

    def __call__(self) -> None:
        boxes, scores = self.network(self.input)
        output = torch.cat((boxes, scores, scores.amax(-1, keepdim=True)), -1)
        if self.staged is None:
            self.staged = torch.empty(output.shape, pin_memory=True)
            self.output = self.staged.numpy()
        self.staged.copy_(output, non_blocking=True)


class Lane:
    """A stream with graphs and buffers of its own, so that one lane copies while another computes."""

    def __init__(self, network: Network, gpu: torch.device) -> None:
        self.network, self.pool = network, torch.cuda.graph_pool_handle()
        # Nothing runs on the second, so cuBLAS's workspace for it lies in this lane's pool and lasts as long.
        self.stream, self.recording = torch.cuda.Stream(gpu), torch.cuda.Stream(gpu, priority=-1)
        self.forwards: dict[tuple[tuple[int, int], int], tuple[Forward, torch.cuda.CUDAGraph]] = {}
        self.upload: Upload | None = None

    def record(self, work: Callable[[], None]) -> torch.cuda.CUDAGraph:
        @torch.inference_mode()
        def on_recorder() -> torch.cuda.CUDAGraph:
            graph = torch.cuda.CUDAGraph()
            with self.stream:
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

    def upload_for(self, layout: Layout, batch: int) -> Upload:
        """Also turns to the network's graph for that input."""
        self.upload, shape = None, (layout.placement.size, batch)
        if shape not in self.forwards:
            forward = Forward(self.network, *shape)
            self.forwards[shape] = forward, self.record(forward)
        self.forward, self.graph = self.forwards[shape]
        return Upload(layout, self.forward.input)

    def __call__(self, frames: Sequence[Stored], batch: int) -> list[Candidates]:
        """Frames of one layout. Where they are fewer than `batch`, the other slots are computed and left out."""
        layout = frames[0][0]
        with self.stream:
            if self.upload and self.upload.layout == layout and len(self.upload.slots) == batch:
                self.upload.graph = self.upload.graph or self.record(self.upload)  # what came twice will come again
                self.upload.fill(frames)
                self.upload.graph.replay()
            else:
                with torch.inference_mode():
                    self.upload = self.upload_for(layout, batch)
                    self.upload.fill(frames)
                    self.upload()
            self.graph.replay()
        self.stream.synchronize()
        outputs = self.forward.output[: len(frames)].copy()
        return [Candidates(one[:, :4], one[:, 4:-1], layout.placement, one[:, -1]) for one in outputs]


class CudaEngine(TorchEngine):
    name, lanes = "CUDA graphs", 2

    def __init__(self, model: Model, device: str, exact: bool, imgsz: int) -> None:
        super().__init__(model, device, torch.float32 if exact else torch.float16)
        self.batch = min(max(BATCH_PIXELS // imgsz**2, 1), MAX_BATCH)
        self.network, self.device = fewer_kernels(self.network), torch.cuda.get_device_name(self.place)
        torch.cuda.current_stream(self.place).synchronize()  # the lanes read the weights from other streams
        self.idle = [Lane(self.network, self.place) for _ in range(self.lanes)]  # a lone caller keeps to the last
        self.free = threading.Semaphore(self.lanes)

    def on_lane(self, frames: Sequence[Stored], batch: int) -> list[Candidates]:
        with self.free:
            lane = self.idle.pop()
            try:
                return lane(frames, batch)
            finally:
                self.idle.append(lane)

    def prepare(self, frame: Frame, framing: Framing) -> Stored:
        return plainly_stored(frame, framing)

    def infer(self, prepared: Stored, steady: bool, parallel: bool) -> Candidates:
        return self.on_lane([prepared], 1)[0]

    def infer_batch(self, prepared: Sequence[Stored]) -> list[Candidates]:
        alike = (list(frames) for _, frames in itertools.groupby(prepared, lambda stored: stored[0]))
        return [candidates for frames in alike for candidates in self.on_lane(frames, self.batch)]
