"""torch on an NVIDIA GPU. A frame's bytes go in and candidates come out, for the price of two graph launches."""

import queue
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import torch
from torch import Tensor

from yolocli.engines.scaling import Layout, Scaler, Stored, plainly_stored
from yolocli.engines.torch import TorchEngine
from yolocli.models.model import Model
from yolocli.models.network import Network
from yolocli.result import Candidates
from yolocli.sizes import Framing
from yolocli.video.frame import Frame

# torch allows one capture at a time in a process, and keeps cuDNN's choice of kernels by thread.
RECORDER = ThreadPoolExecutor(1, "yolo-recorder")


class Upload:
    """From pinned memory to a network's input, for frames of one layout."""

    def __init__(self, layout: Layout, lengths: list[int], target: Tensor) -> None:
        self.layout, self.target, self.scale = layout, target, Scaler(layout, target.device)
        self.staged = torch.empty(sum(lengths), dtype=torch.uint8, pin_memory=True)
        self.planes = [part.numpy() for part in self.staged.split(lengths)]

    def __call__(self) -> None:
        self.target.copy_(self.scale(self.staged.to(self.target.device, non_blocking=True)))


class Forward:
    """From a network's input of one size to pinned memory: the boxes, the scores, and each box's best score."""

    def __init__(self, network: Network, size: tuple[int, int]) -> None:
        self.network = network
        self.input = network.blocks()[0].conv.weight.new_zeros(1, size[1], size[0], 3).permute(0, 3, 1, 2)
        self.staged: Tensor | None = None

    def __call__(self) -> None:
        boxes, scores = self.network(self.input)
        output = torch.cat((boxes, scores, scores.amax(-1, keepdim=True)), -1)[0]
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
        self.forwards: dict[tuple[int, int], tuple[Forward, torch.cuda.CUDAGraph]] = {}
        self.upload: Upload | None = None
        self.upload_graph: torch.cuda.CUDAGraph | None = None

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

    @torch.inference_mode()
    def __call__(self, layout: Layout, planes: list[np.ndarray]) -> Candidates:
        size = layout.placement.size
        with self.stream:
            if size not in self.forwards:
                forward = Forward(self.network, size)
                self.forwards[size] = forward, self.record(forward)
            forward, graph = self.forwards[size]
            if self.upload is None or self.upload.layout != layout:
                self.upload, self.upload_graph = Upload(layout, [len(plane) for plane in planes], forward.input), None
            elif self.upload_graph is None:  # a layout that comes twice is likely to come again
                self.upload_graph = self.record(self.upload)
            for staged, plane in zip(self.upload.planes, planes, strict=True):
                staged[:] = plane
            self.upload_graph.replay() if self.upload_graph else self.upload()
            graph.replay()
        self.stream.synchronize()
        output = forward.output.copy()
        return Candidates(output[:, :4], output[:, 4:-1], layout.placement, output[:, -1])


class CudaEngine(TorchEngine):
    name, lanes = "CUDA graphs", 3

    def __init__(self, model: Model, device: str, exact: bool) -> None:
        super().__init__(model, device, torch.float32 if exact else torch.float16)
        self.device = torch.cuda.get_device_name(self.place)
        torch.cuda.current_stream(self.place).synchronize()  # the lanes read the weights from other streams
        self.idle: queue.LifoQueue[Lane] = queue.LifoQueue()  # so a lone caller always gets the same one
        for _ in range(self.lanes):
            self.idle.put(Lane(self.network, self.place))

    def prepare(self, frame: Frame, framing: Framing) -> Stored:
        return plainly_stored(frame, framing)

    def infer(self, prepared: Stored, steady: bool, parallel: bool) -> Candidates:
        lane = self.idle.get()
        try:
            return lane(*prepared)
        finally:
            self.idle.put(lane)
