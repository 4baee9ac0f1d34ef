"""From scenes to pixels. OpenCV is fastest on a CPU, and a GPU needs whole batches to be kept busy."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from yolocli.data.augment import BACKGROUND, Scene
from yolocli.data.dataset import Sample
from yolocli.pictures import read_picture

CACHE_BYTES = 4 << 30  # of decoded pictures on a GPU, and at most a quarter of its memory


def decode(sample: Sample, size: Sequence[int]) -> np.ndarray:
    return cv2.resize(read_picture(sample.path, shrink=min(np.divide(sample.size, size))), size)


def render_scene(scene: Scene, size: tuple[int, int]) -> np.ndarray:
    canvas: np.ndarray = np.full((size[1], size[0], 3), BACKGROUND, np.uint8)
    for tile in scene.tiles:
        (x, y), (left, top, right, bottom) = tile.place[:2], tile.window
        picture = decode(tile.sample, (tile.place[2:] - tile.place[:2]).tolist())
        shown = (cv2.flip(picture, 1) if tile.flipped else picture)[top - y : bottom - y, left - x : right - x]
        if tile.saturation != 1:
            value = cv2.cvtColor(shown.max(-1), cv2.COLOR_GRAY2RGB)
            shown = cv2.addWeighted(shown, tile.saturation, value, 1 - tile.saturation, 0)
        canvas[top:bottom, left:right] = cv2.transform(shown, tile.colour)
    if scene.blur != (1, 1):
        canvas = cv2.blur(canvas, scene.blur)
    if scene.quality:
        encoded = cv2.imencode(".jpg", canvas, (cv2.IMWRITE_JPEG_QUALITY, scene.quality))[1]
        canvas = np.asarray(cv2.imdecode(encoded, cv2.IMREAD_COLOR))
    return canvas


class CpuRenderer:
    """It keeps no pictures: decoding is a small part of a step on a CPU."""

    def __init__(self, workers: int) -> None:
        self.pool = ThreadPoolExecutor(workers)

    def __call__(self, scenes: Sequence[Scene], size: tuple[int, int]) -> Tensor:
        """[B, H, W, 3] bytes."""
        return torch.from_numpy(np.stack(list(self.pool.map(lambda scene: render_scene(scene, size), scenes))))


class DeviceRenderer(CpuRenderer):
    """Keeps pictures on the device, all stretched to one square, and samples every tile of a batch at once.

    It leaves out the pass through JPEG.
    """

    def __init__(self, workers: int, device: torch.device, side: int) -> None:
        super().__init__(workers)
        self.device, self.side = device, side
        memory = torch.cuda.get_device_properties(device).total_memory if device.type == "cuda" else 4 * CACHE_BYTES
        self.capacity = min(CACHE_BYTES, memory // 4) // (3 * side**2)
        self.cache: dict[Sample, Tensor] = {}

    def sources(self, samples: list[Sample]) -> Tensor:
        missing = list(set(samples) - self.cache.keys())
        decoded = self.pool.map(lambda sample: decode(sample, (self.side, self.side)), missing)
        fresh = {
            sample: torch.from_numpy(pixels).to(self.device) for sample, pixels in zip(missing, decoded, strict=True)
        }
        self.cache |= {sample: fresh[sample] for sample in missing[: max(self.capacity - len(self.cache), 0)]}
        return torch.stack([fresh[s] if s in fresh else self.cache[s] for s in samples]).permute(0, 3, 1, 2).float()

    def __call__(self, scenes: Sequence[Scene], size: tuple[int, int]) -> Tensor:
        tiles = [tile for scene in scenes for tile in scene.tiles]
        place, window, colour, flipped, saturation = (
            torch.tensor(np.array([getattr(tile, name) for tile in tiles]), dtype=torch.float32, device=self.device)
            for name in ("place", "window", "colour", "flipped", "saturation")
        )
        x, y = (torch.arange(length, device=self.device) + 0.5 for length in size)
        u = ((x - place[:, :1]) / (place[:, 2:3] - place[:, :1]) * 2 - 1) * (1 - 2 * flipped[:, None])  # [T, W]
        v = (y - place[:, 1:2]) / (place[:, 3:] - place[:, 1:2]) * 2 - 1  # [T, H]
        grid = torch.stack(torch.broadcast_tensors(u[:, None], v[:, :, None]), -1)
        sources = self.sources([tile.sample for tile in tiles])
        pixels = functional.grid_sample(sources, grid, padding_mode="border", align_corners=False)  # [T, 3, H, W]

        pixels = torch.lerp(pixels.amax(1, keepdim=True), pixels, saturation.view(-1, 1, 1, 1)).clamp(0, 255)
        pixels = torch.baddbmm(colour[..., 3:], colour[..., :3], pixels.flatten(2)).view_as(pixels).clamp(0, 255)
        across, down = (x > window[:, :1]) & (x < window[:, 2:3]), (y > window[:, 1:2]) & (y < window[:, 3:])
        shown = (pixels - BACKGROUND) * (across[:, None] & down[:, :, None])[:, None]
        owners = torch.tensor([number for number, scene in enumerate(scenes) for _ in scene.tiles], device=self.device)
        batch = shown.new_full((len(scenes), *shown.shape[1:]), BACKGROUND).index_add_(0, owners, shown)

        for picture, scene in zip(batch, scenes, strict=True):
            if scene.blur != (1, 1):
                wide, high = scene.blur
                picture.copy_(
                    functional.avg_pool2d(picture, (high, wide), 1, (high // 2, wide // 2), count_include_pad=False)
                )
        return batch.round().byte().permute(0, 2, 3, 1).contiguous()
