"""Muon for the table's full convolutions, AdamW for everything else."""

from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor, nn

from yolocli.models.network import Network

WEIGHT_DECAY = 0.05
MOMENTUM = 0.95


def orthogonalise(matrix: Tensor) -> Tensor:
    """Bring all singular values near 1, by five Newton-Schulz steps with Muon's coefficients.

    Each step multiplies the matrix by a polynomial of its Gram matrix. Kernels are far wider than tall, so
    the steps are composed on the small Gram matrix and applied once.
    """
    if matrix.shape[0] > matrix.shape[1]:
        return orthogonalise(matrix.T).T
    matrix = matrix / (matrix.norm() + 1e-12)
    gram = matrix @ matrix.T

    def polynomial(gram: Tensor) -> Tensor:
        factor = torch.addmm(gram, gram, gram, beta=-4.7750, alpha=2.0315)
        factor.diagonal().add_(3.4445)
        return factor

    product = factor = polynomial(gram)
    for _ in range(4):
        gram = factor @ gram @ factor
        factor = polynomial(gram)
        product = factor @ product
    return product @ matrix


class Muon(torch.optim.Optimizer):
    """Orthogonalised momentum (Jordan et al. 2024), scaled to take AdamW's learning rate.

    torch's own takes only matrices and works in bfloat16, which most CPUs emulate slowly.
    """

    def __init__(self, kernels: Iterable[Tensor]) -> None:
        super().__init__(kernels, {"lr": 0.0, "rate": 1.0})

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        for group in self.param_groups:
            for kernel in group["params"]:
                if kernel.grad is None:
                    continue
                if not self.state[kernel]:
                    self.state[kernel]["momentum"] = torch.zeros_like(kernel)
                momentum = self.state[kernel]["momentum"].lerp_(kernel.grad, 1 - MOMENTUM)
                ahead = kernel.grad.lerp(momentum, MOMENTUM).permute(0, 2, 3, 1)  # Nesterov; channels last
                update = orthogonalise(ahead.flatten(1))
                scale = 0.2 * max(update.shape) ** 0.5
                kernel.mul_(1 - group["lr"] * WEIGHT_DECAY)
                kernel.sub_(update.reshape(ahead.shape).permute(0, 3, 1, 2), alpha=group["lr"] * scale)


class Optimiser:
    """Several of torch's as one, with state that a checkpoint can hold. A group's `rate` scales the learning rate."""

    def __init__(self, **parts: torch.optim.Optimizer) -> None:
        self.parts = parts

    def unscale(self, scaler: torch.amp.GradScaler) -> None:
        for part in self.parts.values():
            scaler.unscale_(part)

    def step(self, lr: float, scaler: torch.amp.GradScaler) -> None:
        for part in self.parts.values():
            for group in part.param_groups:
                group["lr"] = lr * group["rate"]
            scaler.step(part)
            part.zero_grad()
        scaler.update()

    def state_dict(self) -> dict[str, Tensor]:
        return {
            f"{name}.{index}.{key}": value
            for name, part in self.parts.items()
            for index, state in part.state_dict()["state"].items()
            for key, value in state.items()
        }

    def load_state_dict(self, tensors: dict[str, Tensor]) -> None:
        saved: dict[str, Any] = {name: part.state_dict() | {"state": {}} for name, part in self.parts.items()}
        for path, value in tensors.items():
            name, index, key = path.split(".")
            # The fused AdamW walks raw memory, so its state must be laid out as the parameters are.
            laid_out = value.to(memory_format=torch.channels_last) if value.ndim == 4 else value
            saved[name]["state"].setdefault(int(index), {})[key] = laid_out
        for name, part in self.parts.items():
            part.load_state_dict(saved[name])


def muon_and_adamw(network: Network, adapters: nn.Module, predictor_rate: float = 1) -> Optimiser:
    rates: dict[Tensor, float] = {}  # of the parameters that take another share of the learning rate than all
    if network.backbone:
        rates = dict.fromkeys(network.backbone.parameters(), network.backbone.rate)
    kernels = []  # Muon's
    for block in network.blocks():
        if not isinstance(block.conv, nn.Conv2d):  # Adam moves every weight alike, so many inputs make a large step
            rates[block.conv.weight] = min(8 / block.conv.weight.shape[-1] ** 0.5, 1)
        elif block in network.predictors.values():
            rates |= dict.fromkeys(block.parameters(), predictor_rate)
        elif block.conv.groups == 1:
            kernels.append(block.conv.weight)

    groups: dict[tuple[float, float], list[Tensor]] = {}  # AdamW's, by rate and weight decay
    for parameter in (*network.parameters(), *adapters.parameters()):
        if all(parameter is not kernel for kernel in kernels):
            decay = WEIGHT_DECAY if parameter.ndim > 1 else 0.0
            groups.setdefault((rates.get(parameter, 1), decay), []).append(parameter)
    adamw = torch.optim.AdamW(
        [{"params": members, "rate": rate, "weight_decay": decay} for (rate, decay), members in groups.items()],
        betas=(0.9, 0.99),
        fused=True,
    )
    return Optimiser(muon=Muon(kernels), adamw=adamw) if kernels else Optimiser(adamw=adamw)
