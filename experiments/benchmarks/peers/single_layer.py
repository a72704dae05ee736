"""Triangle k-means on CIFAR-10 with faiss, in-place PyTorch and SciPy's L-BFGS. Arguments: K, training rows."""

import sys
from collections.abc import Callable

import faiss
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


def learn(train: torch.Tensor, k: int, count: int) -> Callable[[torch.Tensor], np.ndarray]:
    """Learns from `count` patches of square images with values 0..255, and returns the extractor."""
    side = train.shape[1] - SIZE + 1
    sample = contrast(windows(train)[torch.arange(count) % len(train), *torch.randint(side, (2, count))])
    variances, axes = torch.linalg.eigh(torch.cov(sample.T))
    whitener = (axes * (variances + 0.1).rsqrt()) @ axes.T
    shift = -sample.mean(0) @ whitener
    clustering = faiss.Kmeans(len(shift), k, niter=50, max_points_per_centroid=count, gpu=faiss.get_num_gpus() > 0)
    start = np.random.default_rng(0).normal(0, 0.1, (k, len(shift))).astype("float32")
    clustering.train(array(torch.addmm(shift, sample, whitener)), init_centroids=start)
    centres = tensor(np.asarray(clustering.centroids))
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

    def value_and_gradient(vector: np.ndarray) -> tuple[float, np.ndarray]:
        weights = vector.astype("float32").reshape(-1, 10)
        shortfall = (1 - targets * (x @ weights[1:] + weights[0])).clip(0)
        slope = shortfall * targets * np.float32(-200 / len(x))
        loss = 100 / len(x) * np.sum(shortfall**2, dtype=float)
        return vector @ vector / 2 + loss, vector + np.concatenate([slope.sum(0), (slope.T @ x).T.ravel()])

    start, options = np.zeros(10 * (x.shape[1] + 1)), {"maxiter": 1000, "ftol": 1e-5}
    best = scipy.optimize.minimize(value_and_gradient, start, jac=True, method="L-BFGS-B", options=options)
    return best.x.astype("float32").reshape(-1, 10)


def main(k: int, n: int) -> None:
    set_up()
    cifar = data.load("cifar10")
    rows = np.r_[:n, 50_000 : 50_000 + n // 5]
    images, y = tensor(np.ascontiguousarray(cifar.x[rows])), cifar.y[rows]
    x = learn(images[:n], k, 8 * n)(images)
    x -= x[:n].mean(0)
    x /= np.sqrt(np.einsum("ij,ij->j", x[:n], x[:n]) / n + 0.01)
    weights = fit_svm(x[:n], y[:n])
    print(np.mean((x[n:] @ weights[1:] + weights[0]).argmax(1) == y[n:]))


if __name__ == "__main__":
    main(int(sys.argv[1]), int(sys.argv[2]))
