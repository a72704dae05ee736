"""Triangle k-means with faiss, in-place PyTorch and SciPy's L-BFGS. Arguments: K, training rows, data."""

import sys
from collections.abc import Callable
from typing import Any

import numpy as np
import scipy.optimize
import torch

from experiments.benchmarks.peers.tensors import ON_GPU, array, set_up, tensor
from jaxufl import data

SIZE = 6


def windows(images: torch.Tensor) -> torch.Tensor:
    return images.unfold(1, SIZE, 1).unfold(2, SIZE, 1)


def contrast(patches: torch.Tensor) -> torch.Tensor:
    patches = patches.flatten(-3).flatten(0, -2).float()
    patches -= patches.mean(1, keepdim=True)
    return patches.mul_(patches.square().sum(1, keepdim=True).div_(patches.shape[1] - 1).add_(10).rsqrt_())


def lloyd_in_faiss(x: torch.Tensor, start: np.ndarray) -> torch.Tensor:
    import faiss

    clustering = faiss.Kmeans(x.shape[1], len(start), niter=50, max_points_per_centroid=len(x))
    clustering.train(array(x), init_centroids=start)
    return tensor(np.asarray(clustering.centroids))


def lloyd_in_pytorch(x: torch.Tensor, start: np.ndarray) -> torch.Tensor:
    """faiss's wheels run only on a CPU."""
    centres = tensor(start)
    for _ in range(50):
        nearest = torch.addmm(centres.square().sum(1), x, centres.T, alpha=-2).argmin(1)
        counts = torch.bincount(nearest, minlength=len(centres))[:, None]
        means = torch.zeros_like(centres).index_add_(0, nearest, x) / counts
        centres = torch.where(counts > 0, means, x[torch.randint(len(x), (len(centres),))])
    return centres


def learn(train: torch.Tensor, k: int, count: int) -> Callable[[torch.Tensor], np.ndarray]:
    """Learns from `count` patches of square images with values 0..255, and returns the extractor."""
    side = train.shape[1] - SIZE + 1
    sample = contrast(windows(train)[torch.arange(count) % len(train), *torch.randint(side, (2, count))])
    variances, axes = torch.linalg.eigh(torch.cov(sample.T))
    whitener = (axes * (variances + 0.1).rsqrt()) @ axes.T
    shift = -sample.mean(0) @ whitener
    start = np.random.default_rng(0).normal(0, 0.1, (k, len(shift))).astype("float32")
    centres = (lloyd_in_pytorch if ON_GPU else lloyd_in_faiss)(torch.addmm(shift, sample, whitener), start)
    centre_norms, half = centres.square().sum(1), -(-side // 2)
    batch = max(1, (100 if ON_GPU else 1) * 6400 * 27**2 // (k * side**2))  # Small batches stay in a CPU's cache.

    def extract(images: torch.Tensor) -> np.ndarray:
        pooled = torch.empty(len(images), 2, 2, k)
        for first in range(0, len(images), batch):
            white = torch.addmm(shift, contrast(windows(images[first : first + batch])), whitener)
            distances = torch.addmm(centre_norms, white, centres.T, alpha=-2)
            distances.add_(white.square().sum(1, keepdim=True)).relu_().sqrt_()
            negated = distances.sub_(distances.mean(1, keepdim=True)).clamp_max_(0).view(-1, side, side, k)
            for i, strip in enumerate(negated.split(half, 1)):
                for j, quadrant in enumerate(strip.split(half, 2)):
                    pooled[first : first + batch, i, j] = -quadrant.sum((1, 2))
        return array(pooled.flatten(1))

    return extract


def fit_svm(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    targets = np.where(y[:, None] == np.arange(10), np.float32(1), np.float32(-1))
    to_device: Any = tensor if ON_GPU else np.asarray
    to_host: Any = array if ON_GPU else np.asarray
    rows = to_device(x)

    def value_and_gradient(vector: np.ndarray) -> tuple[float, np.ndarray]:
        weights = vector.astype("float32").reshape(-1, 10)
        shortfall = (1 - targets * (to_host(rows @ to_device(weights[1:])) + weights[0])).clip(0)
        slope = shortfall * targets * np.float32(-200 / len(x))
        loss = 100 / len(x) * np.sum(shortfall**2, dtype=float)
        return vector @ vector / 2 + loss, vector + np.concatenate(
            [slope.sum(0), to_host(to_device(slope).T @ rows).T.ravel()]
        )

    start, options = np.zeros(10 * (x.shape[1] + 1)), {"maxiter": 1000, "ftol": 1e-5}
    best = scipy.optimize.minimize(value_and_gradient, start, jac=True, method="L-BFGS-B", options=options)
    return best.x.astype("float32").reshape(-1, 10)


def main(k: int, n: int, name: str) -> None:
    set_up()
    dataset = data.load(name)
    rows = np.r_[:n, np.flatnonzero(np.asarray(dataset.is_test))[: n // 5]]
    images, y = tensor(np.ascontiguousarray(dataset.x[rows])), dataset.y[rows]
    x = learn(images[:n], k, min(8 * n, 400_000))(images)
    x -= x[:n].mean(0)
    x /= np.sqrt(np.einsum("ij,ij->j", x[:n], x[:n]) / n + 0.01)
    weights = fit_svm(x[:n], y[:n])
    print(np.mean((x[n:] @ weights[1:] + weights[0]).argmax(1) == y[n:]))


if __name__ == "__main__":
    main(int(sys.argv[1]), int(sys.argv[2]), sys.argv[3])
