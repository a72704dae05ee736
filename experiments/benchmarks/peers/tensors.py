"""PyTorch as its users set it up: on the GPU if there is one."""

import math
from collections.abc import Callable

import numpy as np
import torch

ON_GPU = torch.cuda.is_available()


def set_up() -> None:
    torch.manual_seed(0)
    torch.set_flush_denormal(True)
    if ON_GPU:
        torch.set_default_device("cuda")


def tensor(x: np.ndarray) -> torch.Tensor:
    return torch.as_tensor(x)


def array(x: torch.Tensor) -> np.ndarray:
    return x.numpy(force=True)


def optimise(
    parameters: list, loss: Callable[[torch.Tensor], torch.Tensor], n_rows: int, rate: float, epochs: int
) -> None:
    """Fused Adam on a cosine schedule, over shuffled batches of 128 row numbers."""
    adam = torch.optim.Adam(parameters, rate, fused=True)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(adam, epochs * math.ceil(n_rows / 128))
    for _ in range(epochs):
        for rows in torch.randperm(n_rows).split(128):
            adam.zero_grad()
            loss(rows).backward()
            adam.step()
            schedule.step()
