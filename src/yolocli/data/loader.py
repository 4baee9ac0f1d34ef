"""Batches for the training loop, prepared ahead where that pays."""

import signal
from collections.abc import Generator, Iterable

import torch
from torch.utils.data import DataLoader, Dataset

from yolocli.base.threads import worked_ahead
from yolocli.data.batches import Batches, BatchSpec, Draft
from yolocli.data.device_render import DeviceRenderer
from yolocli.data.render import Batch, Renderer

MAX_DRAFTERS = 8  # each drafts thousands of pictures a second
CACHE_SHARE = 1 / 3  # of a GPU's memory


class Drafts(Dataset[list[Draft]]):
    def __init__(self, batches: Batches, indices: range) -> None:
        self.batches, self.indices = batches, indices

    def __getitem__(self, spec: BatchSpec) -> list[Draft]:
        return [self.batches.draft(spec, self.indices)]


def leave_ctrl_c_to_the_parent(worker: int) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)


class Loader:
    def __init__(self, batches: Batches, threads: int, device: torch.device, imgsz: int) -> None:
        self.batches = batches
        if device.type == "cpu":  # working ahead would only take cores from the network
            self.render, self.drafters = Renderer(batches.samples, threads), 0
        else:
            cache_bytes = int(CACHE_SHARE * torch.cuda.get_device_properties(device).total_memory)
            self.render = DeviceRenderer(batches.samples, threads, device, imgsz, cache_bytes)
            self.drafters = min(threads, MAX_DRAFTERS)

    def batch(self, spec: BatchSpec, indices: range) -> Batch:
        return self.render(self.batches.draft(spec, indices))

    def stream(self, specs: Iterable[BatchSpec], indices: range) -> Generator[Batch]:
        """A batch for each spec. Other processes may draft them, while a thread renders the next."""
        if not self.drafters:
            yield from (self.batch(spec, indices) for spec in specs)
            return
        drafts = DataLoader(
            Drafts(self.batches, indices),
            batch_size=None,
            sampler=specs,
            num_workers=self.drafters,
            collate_fn=list,
            worker_init_fn=leave_ctrl_c_to_the_parent,
        )
        for rendered in worked_ahead(self.render, (draft for (draft,) in drafts), 1):
            yield rendered.result()
