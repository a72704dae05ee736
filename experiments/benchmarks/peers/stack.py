"""A 784-256-K denoising stack on MNIST, pretrained and fine-tuned in PyTorch. Arguments: the K.

It follows the sigmoid `StackedAutoencoder` of `stack_job`, and also trains the lower layer only once.
"""

import copy
import sys
from collections.abc import Callable

import torch
from torch.nn import functional

from experiments.benchmarks.peers.tensors import array, optimise, set_up, tensor
from experiments.benchmarks.stack_job import centroid_accuracy, mnist

EPOCHS = 4


def drop(x: torch.Tensor) -> torch.Tensor:
    return x * (torch.rand_like(x) >= 0.1)


def pretrain(
    x: torch.Tensor, width: int, epochs: int = EPOCHS, activation: Callable = torch.sigmoid, is_bounded: bool = True
) -> torch.nn.Linear:
    """An encoder of x - mean(x). Rows that are bounded by [0, 1] have a sigmoid output, and others a linear one."""
    mean = x.mean(0)
    layer, back = (
        torch.nn.Linear(x.shape[1], width),
        (mean.logit(1e-3) if is_bounded else mean.clone()).requires_grad_(),
    )
    error = functional.binary_cross_entropy_with_logits if is_bounded else functional.mse_loss
    torch.nn.init.xavier_uniform_(layer.weight)
    torch.nn.init.zeros_(layer.bias)

    def loss(rows: torch.Tensor) -> torch.Tensor:
        clean = x[rows]
        drive = torch.addmm(back, activation(layer(drop(clean - mean))), layer.weight)
        return error(drive, clean, reduction="sum") / len(rows)

    optimise([*layer.parameters(), back], loss, len(x), min(0.01, 3 / x.shape[1]), epochs)
    return layer


def fine_tune(
    lower: torch.nn.Linear, top: torch.nn.Linear, centred: torch.Tensor, middle: torch.Tensor, y: torch.Tensor
) -> None:
    head = torch.nn.Linear(top.out_features, 10)
    top_mean = top(lower(centred[::29]).sigmoid() - middle).sigmoid().mean(0).detach()

    def loss(rows: torch.Tensor) -> torch.Tensor:
        code = top(drop(lower(drop(centred[rows]) / 0.9).sigmoid() - middle) / 0.9).sigmoid()
        return functional.cross_entropy(head(code - top_mean), y[rows], label_smoothing=0.1)

    parameters = [*lower.parameters(), *top.parameters(), *head.parameters()]
    optimise(parameters, loss, len(centred), 3 / 784, EPOCHS)


def main(ks: list[int]) -> None:
    set_up()
    images, labels = mnist()
    x, y = tensor(images).flatten(1) / 255, tensor(labels)
    shared = pretrain(x[:60_000], 256)
    x -= x[:60_000].mean(0)
    below, scores = shared(x[:60_000]).sigmoid().detach(), []
    middle = below.mean(0)
    for k in ks:
        lower, top = copy.deepcopy(shared), pretrain(below, k)
        fine_tune(lower, top, x[:60_000], middle, y[:60_000])
        features = top(lower(x[50_000:]).sigmoid() - middle).sigmoid()
        scores.append(centroid_accuracy(array(features), labels))
    print(max(scores))


if __name__ == "__main__":
    main([int(k) for k in sys.argv[1:]])
