"""The named estimators. Each takes `n_components`, its model's settings and `random_state`."""

from jaxufl.estimators.learner import Learner
from jaxufl.models import autoencoder, dictionary, elm, fisher, gmm, kmeans, pca, raw, rbm, stacked, whitening


class Raw(Learner, model=raw.Raw): ...


class PCA(Learner, model=pca.PCA): ...


class ZCA(Learner, model=whitening.ZCA): ...


class Autoencoder(Learner, model=autoencoder.Autoencoder): ...


class StackedAutoencoder(Learner, model=stacked.StackedAutoencoder): ...


class RBM(Learner, model=rbm.RBM): ...


class KMeans(Learner, model=kmeans.KMeans): ...


class GaussianMixture(Learner, model=gmm.GaussianMixture): ...


class Dictionary(Learner, model=dictionary.Dictionary): ...


class ELM(Learner, model=elm.ELM): ...


class FDA(Learner, model=fisher.FDA): ...
