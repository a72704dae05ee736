"""Fitting and applying many transformers at once, so that ours share what they can. Others run one by one."""

from collections.abc import Callable, Hashable, Iterator, Sequence
from typing import Any

import jax
import numpy as np
from sklearn.base import clone
from sklearn.utils import get_tags

from jaxufl.compute.widths import first_units
from jaxufl.estimators.learner import Learner, learn, one_hot, refine
from jaxufl.models.base import Model
from jaxufl.models.failures import may_refuse

Transformer = Any  # A `Learner`, or any scikit-learn transformer with `n_components`.

_SCALE_ONCE_VALUES = 1 << 26


def is_plain(transformer: Transformer) -> bool:
    """Whether it is a `Learner` whose model says all that it does. A subclass's own `fit` or `transform` must run."""
    kind = type(transformer)
    return isinstance(transformer, Learner) and kind.fit is Learner.fit and kind.transform is Learner.transform


def family(transformer: Transformer) -> Hashable:
    """Equal for the transformers that the functions below may be given together."""
    return _fingerprint(transformer, lambda model: jax.tree.structure(model.before_labels()))


def program(transformer: Transformer) -> Hashable:
    """Equal within a family for those that differ only in K and in traced settings."""
    return _fingerprint(transformer, jax.tree.structure)


def identity(transformer: Transformer) -> Hashable:
    """Equal for transformers that, given one seed, learn the same."""
    return _fingerprint(transformer, lambda model: (model, transformer.n_components))


def identity_before_labels(transformer: Transformer) -> Hashable:
    return _fingerprint(transformer, lambda model: (model.before_labels(), transformer.n_components))


def is_nested(transformer: Transformer) -> bool:
    return is_plain(transformer) and transformer.to_model().nested


def uses_labels(transformer: Transformer) -> bool:
    return bool(get_tags(transformer).target_tags.required)


def seeded(transformer: Transformer, seed: int) -> Transformer:
    return clone(transformer).set_params(random_state=seed) if hasattr(transformer, "random_state") else transformer


def fit_without_labels(transformers: Sequence[Transformer], x: np.ndarray) -> list[Transformer]:
    """Clones that have learned all that they can without labels."""
    clones = [clone(transformer) for transformer in transformers]
    if not is_plain(clones[0]):
        return [each if uses_labels(each) else _fit_alone(each, x) for each in clones]
    if not clones[0].to_model().needs_labels:
        learn(clones, x)
    return clones


def fit_with_labels(
    transformers: Sequence[Transformer], x: np.ndarray, y: np.ndarray, n_classes: int
) -> list[Transformer]:
    """Finishes what `fit_without_labels` began, in copies. Those that use no labels come back as they are."""
    pending = [each for each in transformers if uses_labels(each)]
    if not pending:
        return list(transformers)
    if not is_plain(pending[0]):
        done = [_fit_alone(clone(each), x, y) for each in pending]
    elif pending[0].to_model().needs_labels:
        done = [clone(each) for each in pending]
        learn(done, x, one_hot(y, n_classes))
    else:
        done = refine(pending, x, one_hot(y, n_classes))
    finished = {id(before): after for before, after in zip(pending, done, strict=True)}
    return [finished.get(id(each), each) for each in transformers]


def transform(transformer: Transformer, x: np.ndarray) -> np.ndarray:
    """`transformer.transform` for rows that are checked already."""
    if is_plain(transformer):
        return transformer.encode(transformer.scaled(x))
    features = transformer.transform(_as_input(transformer, x))
    return np.asarray(features.toarray() if hasattr(features, "toarray") else features)


def transform_each(transformers: Sequence[Transformer], x: np.ndarray) -> Iterator[np.ndarray]:
    """The features of transformers fitted together, one at a time. Nested models encode only their largest K."""
    first = transformers[0]
    if not is_plain(first):
        yield from (transform(each, x) for each in transformers)
        return
    scaled = first.scaled(x)
    if len(transformers) > 1 and x.size <= _SCALE_ONCE_VALUES:
        scaled = scaled[:]
    largest, features = None, np.empty(0)
    for each in transformers:
        if not each.model_.nested:
            yield each.encode(scaled)
            continue
        if largest is None or largest.model_ != each.model_:
            siblings = (other for other in transformers if other.model_ == each.model_)
            largest = max(siblings, key=lambda other: other.n_components_)
            features = largest.encode(scaled)
        yield first_units(features, each.n_components_, largest.n_components_)


def _fingerprint(transformer: Transformer, of_model: Callable[[Model], Hashable]) -> Hashable:
    return of_model(transformer.to_model()) if is_plain(transformer) else id(transformer)


def _fit_alone(transformer: Transformer, x: np.ndarray, *y: np.ndarray) -> Transformer:
    if isinstance(transformer, Learner):  # It marks its own refusals.
        return transformer.fit(x, *y)
    with may_refuse():
        return transformer.fit(_as_input(transformer, x), *y)


def _as_input(transformer: Transformer, x: np.ndarray) -> np.ndarray:
    return x if isinstance(transformer, Learner) else x.reshape(len(x), -1)
