"""The autoencoder against PCA in PyTorch and scikit-learn.

`plain` loops over K as the post does. `tuned` fits one PCA and runs the SVMs on every core.
"""

import os
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import torch
from sklearn.decomposition import PCA
from sklearn.svm import SVC

from experiments.benchmarks.peers.tensors import array, set_up, tensor
from jaxufl import data

KS = range(10, 151, 10)


def train_encoder(images: torch.Tensor, k: int) -> torch.nn.Module:
    encoder = torch.nn.Sequential(torch.nn.Linear(784, k), torch.nn.Sigmoid())
    decoder = torch.nn.Sequential(torch.nn.Linear(k, 784), torch.nn.Sigmoid())
    parameters, limit = [*encoder.parameters(), *decoder.parameters()], 4 * np.sqrt(6 / (784 + k))
    for parameter in parameters:
        parameter.data.uniform_(-limit, limit)
    sgd, activity = torch.optim.SGD(parameters, lr=1.0, momentum=0.5), torch.zeros(k)
    for indices in torch.randperm(len(images)).view(-1, 100):
        clean = images[indices]
        code = encoder(clean * (torch.rand(clean.shape) >= 0.5))
        mean_code = code.mean(0)
        activity.lerp_(mean_code.detach(), 0.01)
        loss = torch.nn.functional.mse_loss(decoder(code), clean, reduction="sum") / 200
        loss = loss + 0.05 * mean_code @ (0.95 / (1 - activity) - 0.05 / activity)
        sgd.zero_grad()
        loss.backward()
        sgd.step()
    return encoder.requires_grad_(False)


def main(tuned: bool) -> None:
    set_up()
    mnist, generator = data.load("mnist"), np.random.default_rng(0)
    learn, test = generator.permutation(60_000)[:20_000], 60_000 + generator.permutation(10_000)[:5_000]
    scored = np.concatenate([learn[:5_000], test])
    unlabeled, x = (mnist.x[rows].reshape(-1, 784) / np.float32(255) for rows in (learn, scored))
    y = mnist.y[scored]
    if tuned:
        scores = PCA(KS[-1], svd_solver="covariance_eigh").fit(x[:5_000]).transform(x)
        codes = [scores[:, :k] for k in KS]
    else:
        codes = [PCA(k).fit(x[:5_000]).transform(x) for k in KS]
    codes += [array(train_encoder(tensor(unlabeled), k)(tensor(x))) for k in KS]

    def accuracy(code: np.ndarray) -> float:
        return SVC(kernel="linear").fit(code[:5_000], y[:5_000]).score(code[5_000:], y[5_000:])

    with ThreadPoolExecutor(os.cpu_count() if tuned else 1) as pool:
        print(max(pool.map(accuracy, codes)))


if __name__ == "__main__":
    main(sys.argv[1] == "tuned")
