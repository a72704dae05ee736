"""The scikit-learn transformer that every named estimator derives from: a facade over one step."""

import copy
import dataclasses
import inspect
import math
import numbers
from types import SimpleNamespace
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils import Tags, assert_all_finite, check_random_state
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from jaxufl.compute import memory
from jaxufl.compute.blocks import LazyRows, Rows, flat
from jaxufl.compute.scaling import Scaling
from jaxufl.engine.graph import fit_alone
from jaxufl.models.base import Model, Params
from jaxufl.steps import Chain, Foreign, Learn, Scale, Step, misfit
from jaxufl.steps.base import Labels
from jaxufl.steps.combine import links
from jaxufl.steps.folding import folded_transform

RandomState = int | np.random.RandomState | None

_BY_MODEL: dict[type[Model], type["Learner"]] = {}


class Learner(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):
    """Learns `n_components` features of a table, or of images of shape (n, height, width[, channels]).

    Attributes:
        step_: the fitted step, which holds all that was learned.
        input_shape_: the shape of one row.
    """

    model_class: ClassVar[type[Model]]
    # How a sweep's probe scales these features: by one "shared" factor, or by "columns".
    feature_scaling: ClassVar[str] = "shared"

    n_components: int | None
    random_state: RandomState

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        if "model_class" in vars(cls):
            _BY_MODEL.setdefault(cls.model_class, cls)

    def to_model(self) -> Model:
        """The pure model with this estimator's settings."""
        names = [field.name for field in dataclasses.fields(self.model_class)]
        settings = {name: value for name, value in self.get_params(deep=False).items() if name in names}
        tuples: dict[str, Any] = {name: tuple(value) for name, value in settings.items() if isinstance(value, list)}
        return self.model_class(**settings | tuples)

    def to_step(self) -> Step:
        """The step with this estimator's settings, and with K left open."""
        model = self.to_model()
        model.check()
        return Chain(Scale(model.scaling), Learn(model))

    @property
    def own_k(self) -> int | None:
        """The K that `fit` learns, unless it is left to the model."""
        return self.n_components

    def fit(self, X: Any, y: Any = None) -> Self:
        """Learns the features.

        Args:
            X: a table, or images.
            y: each row's class or, for PLS, its target. Only the models that use labels read it.
        """
        step, k, codes = self.to_step(), self.own_k, None
        X, image_shape = as_table(X)
        if step.reads_labels:
            X, y = validate_data(self, X, y, dtype="numeric")
            if y.dtype.kind in "iuf" and not step.needs_classes:
                codes = y.astype(np.float64)
            else:
                check_classification_targets(y)
                codes = np.unique(y, return_inverse=True)[1]
        else:
            X = validate_data(self, X, dtype="numeric")
        x = self._shaped(X, image_shape)
        limit = step.cost(
            x.shape, Labels(len(x), codes.max() + 1 if codes is not None and step.needs_classes else 0)
        ).most_k
        if k is not None and not (isinstance(k, numbers.Integral) and 1 <= k <= (limit or k)):
            raise ValueError(
                f"n_components must be a whole number from 1{f' to {limit}' if limit else ''} for this data "
                f"(n_samples={len(X)}, n_features={X.shape[1]}), not {k!r}."
            )
        seed = self.random_state
        if not isinstance(seed, numbers.Integral):
            seed = check_random_state(seed).randint(2**32, dtype=np.uint32)
        ((self.step_, _),) = fit_alone([step if k is None else step.with_k(int(k))], x, codes, int(seed))  # type: ignore[arg-type]
        self.input_shape_ = x.shape[1:]
        self._after_fit(x)
        return self

    def transform(self, X: Any) -> np.ndarray:
        """The features of each row of `X`, as float32."""
        if not self._is_plain_array(X):
            x: Rows = self._validated(X)
        elif (features := folded_transform(self.step_, X)) is not None:
            return features
        else:
            x = self._checked_as_read(X)
        return flat(self.step_.transform(x)[:])[:]

    def reconstruct(self, X: Any) -> np.ndarray:
        """Each row of `X` as the model reproduces it, in the input's units and shape."""
        x = self._validated(X)
        if not self.has_decoder:
            raise ValueError(f"{type(self).__name__} with these settings cannot reconstruct its input.")
        return misfit.reconstruct(self.step_, x).reshape(np.shape(X))

    def objective(self, X: Any) -> float:
        """The mean of the model's own measure of misfit (`model_.objective_name`), on `X` as it is scaled."""
        x = self._validated(X)
        return float(misfit.objective(self.step_, x).mean(dtype=np.float64))

    def fitted_as(self, step: Step, input_shape: tuple[int, ...], **settings: Any) -> Self:
        """A copy of this estimator that holds a `step` fitted elsewhere, with any `settings` changed."""
        fitted = copy.copy(self).set_params(**settings)
        fitted.step_, fitted.input_shape_, fitted.n_features_in_ = step, input_shape, math.prod(input_shape)
        return fitted

    @property
    def model_(self) -> Model:
        """The pure model, with its "auto" settings settled."""
        return self._learn.model

    @property
    def params_(self) -> Params:
        """The model's parameters as NumPy arrays, at the padded width."""
        return self._learn.params

    @property
    def losses_(self) -> np.ndarray | None:
        """The training loss after each epoch or pass, where there are any."""
        return self._learn.losses

    @property
    def n_components_(self) -> int:
        return self._learn.k

    @property
    def scaling_(self) -> Scaling:
        """What is done to the input before the model sees it."""
        return next(link.scaling for link in links(self.step_)[0] if isinstance(link, Scale) and link.scaling)

    @property
    def components_(self) -> np.ndarray:
        """What each unit responds to, in the scaled input's coordinates: (n_components, ...)."""
        filters = self.model_.filters(self.params_)
        if filters is None:
            raise AttributeError(f"{type(self).__name__} has no components_.")
        return filters[: self.n_components_]

    @property
    def has_decoder(self) -> bool:
        return misfit.can_reconstruct(self.step_, self.input_shape_)

    @property
    def _learn(self) -> Any:
        return self.step_.learners[-1]

    @property
    def _n_features_out(self) -> int:
        return math.prod(self.step_.transform(np.zeros((1, *self.input_shape_))).shape[1:])

    def _keep(self, arguments: dict[str, Any]) -> None:
        """Stores a constructor's `locals()` unchanged, as scikit-learn asks."""
        self.__dict__.update({name: value for name, value in arguments.items() if name != "self"})

    def _after_fit(self, x: np.ndarray) -> None:
        """Sets any further attributes that need the training rows."""

    def _shaped(self, table: np.ndarray, image_shape: tuple[int, ...] | None) -> np.ndarray:
        return table if image_shape is None else table.reshape(-1, *image_shape)

    def _is_plain_array(self, X: Any) -> bool:
        """Whether only its values are left to check, so that scikit-learn's slower checks can be skipped."""
        is_plain = type(X) is np.ndarray and X.dtype.kind in "fiu" and X.ndim in (2, 4) and len(X) > 0
        return (
            is_plain and X.shape[1:] == getattr(self, "input_shape_", None) and not hasattr(self, "feature_names_in_")
        )

    def _checked_as_read(self, x: np.ndarray) -> Rows:
        """Each chunk is checked while it is in the cache, by the thread that encodes it."""

        def read(index: Any) -> np.ndarray:
            if not np.isfinite(rows := x[index]).all():
                assert_all_finite(rows, input_name="X")
            return rows

        memory.watch(x)
        return LazyRows(x.shape, read)

    def _validated(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        table, shape = as_table(X)
        if shape is not None and len(self.input_shape_) > 1 and shape != self.input_shape_:
            raise ValueError(f"X has images of shape {shape}, but the model learned from {self.input_shape_}.")
        return validate_data(self, table, reset=False, dtype="numeric").reshape(-1, *self.input_shape_)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "step_")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float32"]
        tags.target_tags.required = self._reads_labels()
        return tags

    def _reads_labels(self) -> bool:
        return Learn(self.to_model()).reads_labels


class Composite(Learner):
    """An estimator that is made of several steps. It may hold a `learner`, whose K is its own."""

    @property
    def own_k(self) -> int | None:
        return self.n_components or getattr(self._given_learner, "n_components", None)

    @property
    def components_(self) -> Any:
        raise AttributeError(f"{type(self).__name__} has no components_.")

    @property
    def _settings(self) -> Any:
        return SimpleNamespace(**self.get_params(deep=False))

    @property
    def _given_learner(self) -> Learner | None:
        learner = self.get_params(deep=False).get("learner")
        if not isinstance(learner, Learner | None):
            raise ValueError(f"learner must be one of jaxufl's estimators, such as KMeans(), not {learner!r}.")
        return learner

    def _reads_labels(self) -> bool:
        return False


class OnImages(Composite):
    def _shaped(self, table: np.ndarray, image_shape: tuple[int, ...] | None) -> np.ndarray:
        shape = image_shape or self._settings.image_shape
        if shape is None:
            raise ValueError(
                f"{type(self).__name__} needs images: pass (n, height, width[, channels]), or image_shape."
            )
        return table.reshape(len(table), *(*shape, 1)[:3])


def estimator_for(model_class: type[Model]) -> type[Learner]:
    """The estimator class of any model. For a model of your own it is made, with the model's settings as parameters."""
    if model_class not in _BY_MODEL:
        members = {"model_class": model_class, "__init__": _constructor(model_class), "__doc__": model_class.__doc__}
        type(model_class.__name__, (_Made,), members)
    return _BY_MODEL[model_class]


def is_plain(transformer: Any) -> bool:
    """Whether it is a `Learner` whose step does all that it does. A subclass's own `fit` or `transform` must run."""
    kind = type(transformer)
    return isinstance(transformer, Learner) and kind.fit is Learner.fit and kind.transform is Learner.transform


def step_of(transformer: Any, is_open: bool = False) -> Step:
    """Any transformer as a step: at its own K or, if `is_open`, with K left for a sweep to fill in."""
    if not is_plain(transformer):
        return Foreign.of(transformer, takes_images=isinstance(transformer, Learner))
    step, k = transformer.to_step(), None if is_open else transformer.own_k
    return step if k is None else step.with_k(k)


def fitted_step(transformer: Any) -> Step:
    """A fitted transformer as a fitted step."""
    return transformer.step_ if is_plain(transformer) else step_of(transformer).replace(transformer=transformer)


def fitted_transformers(transformers: Any, chain: Chain, row_shape: tuple[int, ...], seed: int) -> tuple[Any, ...]:
    """The `transformers` that the links of a fitted `chain` were made from, each holding its link."""
    fitted = []
    for index, (transformer, step) in enumerate(zip(transformers, chain.steps, strict=True)):
        if isinstance(step, Foreign):
            fitted.append(step.transformer)
            continue
        shape = Chain(*chain.steps[:index]).transform(np.zeros((1, *row_shape))).shape[1:]
        fitted.append(transformer.fitted_as(step, shape, random_state=seed))
    return tuple(fitted)


class _Made(Learner):
    """Pickle, and so joblib, cannot look a made class up by name, so it is made again from its model."""

    def __reduce__(self) -> tuple:
        return _new_estimator, (self.model_class,), self.__getstate__()


def _new_estimator(model_class: type[Model]) -> Learner:
    return estimator_for(model_class)()


def _constructor(model_class: type[Model]) -> Any:
    """A constructor that only stores, with the explicit signature from which scikit-learn reads parameters."""
    defaults = {field.name: field.default for field in dataclasses.fields(model_class)} | {"random_state": 0}
    positional, keyword = inspect.Parameter.POSITIONAL_OR_KEYWORD, inspect.Parameter.KEYWORD_ONLY
    signature = inspect.Signature(
        [inspect.Parameter("self", positional), inspect.Parameter("n_components", positional, default=None)]
        + [inspect.Parameter(name, keyword, default=default) for name, default in defaults.items()]
    )

    def __init__(self: Learner, *args: Any, **kwargs: Any) -> None:
        bound = signature.bind(self, *args, **kwargs)
        bound.apply_defaults()
        self._keep(bound.arguments)

    __init__.__signature__ = signature  # type: ignore[attr-defined]
    return __init__


def as_table(X: Any) -> tuple[Any, tuple[int, ...] | None]:
    """X as the table that scikit-learn validates, and (height, width, channels) if it held images."""
    if not hasattr(X, "shape"):
        X = np.asarray(X)
    memory.watch(X)
    if len(X.shape) not in (3, 4):
        return X, None
    return np.asarray(X).reshape(len(X), -1), (*X.shape[1:], 1)[:3]
