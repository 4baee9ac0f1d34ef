"""All the figures of a model. Each gets a process of its own, which makes start-up and memory its own too."""

import multiprocessing
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from yolocli.base.machine import allowed_cores, peak_memory
from yolocli.detector import Detector
from yolocli.models.catalog import BUNDLED, CATALOG, onnx_release
from yolocli.models.formats.hub import is_hub
from yolocli.models.loading import open_model, random_model
from yolocli.models.model import Model
from yolocli.timing.measures import first_frame, network_fps, pipeline_fps, stage_times

PERCENTILES = (50, 95, 99)


@dataclass(frozen=True)
class Trial:
    model: str
    options: dict[str, Any]  # of the detector
    video: Path
    seconds: float

    @property
    def random(self) -> bool:
        """A network's speed does not depend on its weights, so none are downloaded where we have its table."""
        entry = CATALOG.get(self.model)
        return bool(entry and self.model not in BUNDLED and not any(one.path.exists() for one in entry.releases))

    def trained(self) -> Model:
        return open_model(self.model, self.options.get("cfg"), self.options.get("names"), find=["person"])

    def detector(self) -> Detector:
        int8 = self.options.get("precision") == "int8"
        return Detector(
            random_model(self.model, int8) if self.random else self.trained(), calibration=self.video, **self.options
        )

    def fill_cache(self) -> None:
        self.detector()

    def run(self, spawned: float) -> dict[str, Any]:
        detector, frame = self.detector(), first_frame(self.video)
        with closing(detector.stream(self.video)) as results:
            next(results)
            startup = time.time() - spawned
        network, pipeline = network_fps(detector, frame, self.seconds), pipeline_fps(detector, self.video, self.seconds)
        memory = peak_memory()  # before the network is compiled a second time, for latency
        stages = stage_times(detector, self.video, self.seconds)
        latency = np.percentile(np.sum([ms for name, ms in stages.items() if name != "encode"], 0), PERCENTILES)
        means = {name: round(float(ms.mean()), 3) for name, ms in stages.items()}
        return {
            "model": self.model,
            "weights": "random" if self.random else "trained",
            "engine": str(detector.engine),
            "precision": detector.engine.precision,
            "device": detector.engine.device,
            "input": "{}x{}".format(*detector.framing.place(frame.shown_size).size),
            "batch": detector.engine.batch,
            "network_fps": round(network, 1),
            "pipeline_fps": round(pipeline, 1),
            "latency_ms": {
                f"p{percent}": round(ms, 3) for percent, ms in zip(PERCENTILES, latency.tolist(), strict=True)
            },
            "latency_frames": len(stages["decode"]),
            "stage_ms": means,
            "slowest_stage": max(means, key=means.__getitem__),
            "startup_s": round(startup, 2),
            "peak_memory_mb": memory and round(memory / 1e6),
        }


def run_trials(trials: Sequence[Trial]) -> Iterator[dict[str, Any]]:
    """One after the other. Start-up is that of a second run, so trained models are prepared first."""
    for trial in trials:
        if onnx_release(trial.model) or is_hub(trial.model):
            trial.trained()  # it is downloaded here, where that can be shown
    spawning = multiprocessing.get_context("spawn")
    with ProcessPoolExecutor(min(allowed_cores(), len(trials)), spawning) as pool:
        list(pool.map(Trial.fill_cache, [trial for trial in trials if not trial.random]))
    for trial in trials:
        with ProcessPoolExecutor(1, spawning) as pool:
            figures = pool.submit(trial.run, time.time()).result()
        yield figures
