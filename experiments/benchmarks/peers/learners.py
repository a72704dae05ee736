"""Each model as scikit-learn, faiss or PyTorch gives it: (x, y, k) -> a function from rows to features."""

import importlib.util
import math
from collections.abc import Callable
from typing import Any

import faiss
import numpy as np
import scipy
import torch
import torch._dynamo  # The first optimizer would import it, and seconds of that would count as a fit's.
from sklearn import cluster, cross_decomposition, decomposition, discriminant_analysis, mixture, neural_network, svm
from torch.nn import functional

from experiments.benchmarks.peers import single_layer, stack
from experiments.benchmarks.peers.tensors import array, optimise, tensor

Transform = Callable[[np.ndarray], np.ndarray]
Fit = Callable[[np.ndarray, np.ndarray, int], Transform]


def scikit(build: Callable[[int], Any], verb: str = "transform") -> Fit:
    return lambda x, y, k: getattr(build(k).fit(x, y), verb)


def pytorch(fit: Callable[[torch.Tensor, int], Callable]) -> Fit:
    def fitted(x: np.ndarray, y: np.ndarray, k: int) -> Transform:
        encode = torch.inference_mode()(fit(tensor(x), k))
        return lambda rows: array(encode(tensor(rows)))

    return fitted


def faiss_pca(x: np.ndarray, y: np.ndarray, k: int) -> Transform:
    matrix = faiss.PCAMatrix(x.shape[1], k)
    matrix.train(x)
    return matrix.apply


def faiss_kmeans(x: np.ndarray, y: np.ndarray, k: int) -> Transform:
    clustering = faiss.Kmeans(x.shape[1], k, min_points_per_centroid=1, gpu=faiss.get_num_gpus() > 0)
    clustering.train(x)
    return lambda rows: np.sqrt(faiss.pairwise_distances(rows, np.asarray(clustering.centroids)).clip(0))


def zca(x: torch.Tensor, k: int) -> Callable:
    mean = x.mean(0)
    _, spreads, axes = torch.pca_lowrank(x - mean, min(k + 10, *x.shape), center=False)
    axes, gains = axes[:, :k], (spreads[:k] ** 2 / (len(x) - 1) + 1e-5).rsqrt()
    return lambda rows: torch.addmm(-mean @ axes * gains, rows, axes * gains) @ axes.T


def omp(x: torch.Tensor, k: int) -> Callable:
    atoms, previous = functional.normalize(x[torch.randperm(len(x))[:k]]), math.inf
    total = float(x.square().sum())
    for _ in range(10):
        responses = x @ atoms.T
        index = responses.abs().argmax(1, keepdim=True)
        gains = responses.gather(1, index)
        sums = torch.zeros_like(responses).scatter_(1, index, gains).T @ x
        atoms, residual = functional.normalize(sums), total - float(gains.square().sum())
        if previous - residual < 1e-3 * residual:
            break
        previous = residual

    def encode(rows: torch.Tensor) -> torch.Tensor:
        responses = rows @ atoms.T
        return torch.cat([responses, -responses], 1).sub_(0.25).relu_()

    return encode


def elm(x: torch.Tensor, k: int) -> Callable:
    weights = 2 / x.var(0).sum().sqrt() * torch.randn(x.shape[1], k)
    hidden = torch.addmm(torch.randn(k) - x.mean(0) @ weights, x, weights).sigmoid_()
    gram = hidden.T @ hidden
    output = torch.linalg.solve(gram + (1 / len(x) + 1e-3) * gram.trace() / k * torch.eye(k), hidden.T @ x)
    return lambda rows: rows @ output.T


def schedule(x: torch.Tensor) -> tuple[int, float, int]:
    """jaxufl's default rows, rate and epochs."""
    return len(x), min(0.01, 3 / x.shape[1]), min(max(math.ceil(1500 / math.ceil(len(x) / 128)), 4), 150)


def autoencoder(
    x: torch.Tensor, k: int, wrap: Callable = lambda loss: loss, activation: Callable = torch.sigmoid_
) -> Callable:
    mean, up, down = x.mean(0), torch.nn.Linear(x.shape[1], k), torch.nn.Linear(k, x.shape[1])
    torch.nn.init.xavier_uniform_(up.weight), torch.nn.init.xavier_uniform_(down.weight)
    down.bias.data = mean.logit(1e-3)

    @wrap
    def loss(rows: torch.Tensor) -> torch.Tensor:
        clean = x[rows]
        logits = down(activation(up(clean - mean)))
        return functional.binary_cross_entropy_with_logits(logits, clean, reduction="sum") / len(rows)

    optimise([*up.parameters(), *down.parameters()], loss, *schedule(x))
    encode = uncentred(up, x)
    return lambda rows: activation(encode(rows))


def k_sparse(x: torch.Tensor, k: int) -> Callable:
    def keep_top(drive: torch.Tensor) -> torch.Tensor:
        values, units = drive.topk(min(8, k), sorted=False)
        return torch.zeros_like(drive).scatter(1, units, values)

    return autoencoder(x, k, activation=keep_top)


def stacked(x: torch.Tensor, k: int) -> Callable:
    """With jaxufl's defaults: rectified units or, on few rows, tanh units on half-whitened components."""
    whitens, epochs, inputs = len(x) < 10 * x.shape[1], schedule(x)[2], x
    activation = torch.tanh if whitens else torch.relu
    if whitens:
        _, spreads, axes = torch.pca_lowrank(x, min(300, *x.shape))
        axes = 0.3 * axes * (len(x) / (spreads * spreads.mean())).sqrt()
        inputs = x @ axes
    lower = uncentred(stack.pretrain(inputs, 256, epochs, activation, not whitens), inputs)
    below = activation(lower(inputs))
    top = uncentred(stack.pretrain(below, k, epochs, activation, False), below)
    weights = lower.weight @ axes.T if whitens else lower.weight
    return lambda rows: activation(top(activation(functional.linear(rows, weights, lower.bias))))


def uncentred(layer: torch.nn.Linear, x: torch.Tensor) -> torch.nn.Linear:
    """A layer that learned from x - mean(x), as one of x."""
    layer.requires_grad_(False).bias.sub_(layer.weight @ x.mean(0))
    return layer


def rbm(x: torch.Tensor, k: int) -> Callable:
    layer, visible = torch.nn.Linear(x.shape[1], k), x.mean(0).logit(1e-3).requires_grad_()
    torch.nn.init.normal_(layer.weight, std=0.01), torch.nn.init.zeros_(layer.bias)

    def loss(rows: torch.Tensor) -> torch.Tensor:
        clean = x[rows]
        drive = layer(clean)
        with torch.no_grad():
            hidden = (drive.sigmoid() > torch.rand_like(drive)).float()
            chains = (torch.addmm(visible, hidden, layer.weight).sigmoid_() > torch.rand_like(clean)).float()
        gap = (functional.softplus(layer(chains)) - functional.softplus(drive)).sum() + (chains - clean).sum(
            0
        ) @ visible
        return gap / len(rows) + 5e-5 * layer.weight.square().sum()

    optimise([*layer.parameters(), visible], loss, *schedule(x))
    return lambda rows: layer(rows).sigmoid_()


def patches(x: np.ndarray, y: np.ndarray, k: int) -> Transform:
    extract = single_layer.learn(255 * tensor(x), k, min(max(8 * len(x), 50_000), 400_000))
    return lambda images: extract(255 * tensor(images))


def lda(x: np.ndarray, y: np.ndarray, k: int) -> Transform:
    """Shrinkage needs a columns-by-columns matrix, which takes minutes on wide rows; the SVD solver does not."""
    settings = {"solver": "eigen", "shrinkage": "auto"} if x.shape[1] < len(x) else {}
    return discriminant_analysis.LinearDiscriminantAnalysis(n_components=k, **settings).fit(x, y).transform


def pls(x: np.ndarray, y: np.ndarray, k: int) -> Transform:
    return cross_decomposition.PLSRegression(k, scale=False).fit(x, np.eye(y.max() + 1)[y]).transform


def spectra(x: np.ndarray, y: np.ndarray, k: int) -> Transform:
    def corrected(rows: np.ndarray) -> np.ndarray:
        return scipy.signal.savgol_filter(scipy.stats.zscore(rows, axis=1), 11, 2, deriv=1, mode="nearest")[:, 5:-5]

    components = decomposition.PCA(k).fit(corrected(x))
    return lambda rows: components.transform(corrected(rows))


def minirocket(x: np.ndarray, y: np.ndarray, k: int) -> Transform:
    """With as many features as jaxufl's signal method has at this K."""
    from aeon.transformations.collection.convolution_based import MiniRocket

    return MiniRocket(180 * k, n_jobs=-1, random_state=0).fit(x).transform


PEERS: dict[str, dict[str, Fit]] = {
    "pca": {"scikit-learn": scikit(decomposition.PCA), "faiss": faiss_pca},
    "zca": {"PyTorch": pytorch(zca)},
    "kmeans": {"scikit-learn": scikit(lambda k: cluster.KMeans(k, random_state=0)), "faiss": faiss_kmeans},
    "gmm": {
        "scikit-learn": scikit(
            lambda k: mixture.GaussianMixture(k, covariance_type="diag", reg_covar=3e-4, random_state=0),
            "predict_proba",
        )
    },
    "omp": {"PyTorch": pytorch(omp)},
    "elm": {"PyTorch": pytorch(elm)},
    "ae": {"PyTorch": pytorch(autoencoder), "torch.compile": pytorch(lambda x, k: autoencoder(x, k, torch.compile))},
    "sae": {"PyTorch": pytorch(stacked)},
    "rbm": {
        "PyTorch": pytorch(rbm),
        "scikit-learn": scikit(lambda k: neural_network.BernoulliRBM(k, batch_size=128, n_iter=4, random_state=0)),
    },
    "fda": {"scikit-learn": lda},
    "patches": {"faiss, PyTorch": patches},
    "pls": {"scikit-learn": pls},
    "topk_ae": {"PyTorch": pytorch(k_sparse)},
    "spectra": {"SciPy, scikit-learn": spectra},
    "signals": {"aeon": minirocket},
    "textures": {},
    "linear_svm": {"scikit-learn": scikit(lambda k: svm.LinearSVC(C=0.01), "decision_function")},
}
if importlib.util.find_spec("sklearnex"):  # It exists for x86 only.
    import sklearnex.cluster
    import sklearnex.decomposition

    PEERS["pca"]["intelex"] = scikit(sklearnex.decomposition.PCA)
    PEERS["kmeans"]["intelex"] = scikit(lambda k: sklearnex.cluster.KMeans(k, random_state=0))
