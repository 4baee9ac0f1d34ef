"""torch on an NVIDIA GPU: half precision, pinned memory, and one CUDA graph launch for each picture."""

import queue
import threading
from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor

from yolocli.engines import Runner
from yolocli.engines.torch import TorchEngine
from yolocli.models.model import Model

CAPTURING = threading.Lock()  # torch allows one capture at a time in a process


class Lane:
    """A captured graph with its own stream and buffers, so that one lane copies while another computes."""

    def __init__(
        self, forward: Callable[[Tensor], tuple[Tensor, Tensor]], size: tuple[int, int], gpu: torch.device
    ) -> None:
        width, height = size
        self.stream, self.graph = torch.cuda.Stream(gpu), torch.cuda.CUDAGraph()
        self.host_input = torch.zeros(1, height, width, 3, dtype=torch.uint8, pin_memory=True)
        self.stream.wait_stream(torch.cuda.current_stream(gpu))  # the weights were written on that one
        with torch.cuda.stream(self.stream):
            self.input = self.host_input.to(gpu)
            for _ in range(3):  # cuDNN chooses and loads kernels on first use, which a graph cannot hold
                forward(self.input)
            # Other lanes may be running in other threads, which the default mode treats as an error.
            with torch.cuda.graph(self.graph, stream=self.stream, capture_error_mode="thread_local"):
                self.output = torch.cat(forward(self.input), -1)[0]
        self.host_output = torch.empty(self.output.shape, pin_memory=True)

    def __call__(self, picture: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        self.host_input.numpy()[0] = picture
        with torch.cuda.stream(self.stream):
            self.input.copy_(self.host_input, non_blocking=True)
            self.graph.replay()
            self.host_output.copy_(self.output, non_blocking=True)
        self.stream.synchronize()
        output = self.host_output.numpy()
        return output[:, :4].copy(), output[:, 4:].copy()


class CudaEngine(TorchEngine):
    lanes = 3

    def __init__(self, model: Model, device: str, exact: bool) -> None:
        super().__init__(model)
        self.place = torch.device(device)
        self.dtype = torch.float32 if exact else torch.float16
        self.network.to(self.place)
        for part in (self.network.backbone, *self.network.blocks()):  # heads decode in float32
            if part:
                part.to(self.dtype)
        self.name = f"CUDA graphs {'float32' if exact else 'float16'}"
        self.device = torch.cuda.get_device_name(self.place)

    def runner(self, size: tuple[int, int] | None, parallel: bool) -> Runner:
        if size is None:  # a graph serves one size, and pictures come in dozens
            return super().runner(size, parallel)
        idle: queue.SimpleQueue[Lane] = queue.SimpleQueue()
        with CAPTURING:
            for _ in range(self.lanes if parallel else 1):
                idle.put(Lane(self.forward, size, self.place))

        def run(picture: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            lane = idle.get()
            try:
                return lane(picture)
            finally:
                idle.put(lane)

        return run
