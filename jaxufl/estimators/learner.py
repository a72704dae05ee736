"""The one scikit-learn transformer that serves every model."""

import copy
import dataclasses
import functools
import inspect
import math
import numbers
import types
from collections.abc import Sequence
from typing import Any, ClassVar, Self

import jax
import numpy as np
from jax.sharding import Mesh
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils import Tags, check_random_state
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from jaxufl.compute import devices, memory
from jaxufl.compute.blocks import Rows
from jaxufl.compute.chunks import map_rows
from jaxufl.compute.devices import SPLIT, WHOLE
from jaxufl.compute.scaling import Scaled, Scaling, fit_scaling
from jaxufl.compute.widths import unit_mask
from jaxufl.models.base import Fit, Model, Params
from jaxufl.models.batched import fit_many, refine_many
from jaxufl.models.failures import Diverged, may_refuse

# Costly rows go in smaller chunks, so that threads share them evenly and little is spent on padding.
_FLOPS_PER_FLOAT = 8192
_ROWS_A_DEVICE = 64  # Fewer are not worth sharing out.


class Learner(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):
    """Learns `n_components` features. `class Name(Learner, model=SomeModel)` takes that model's settings.

    Input is a table, or images of shape (n, height, width) or (n, height, width, channels).

    Attributes:
        model_: the pure model, with its "auto" settings settled.
        params_: its parameters as NumPy arrays, at the padded width.
        scaling_: what is done to the input before the model sees it.
        losses_: the training loss after each epoch or pass, where there are any.
    """

    model_class: ClassVar[type[Model]]
    by_model: ClassVar[dict[type[Model], type["Learner"]]] = {}

    n_components: int | None
    random_state: Any

    def __init__(self, n_components: int | None = None, **settings: Any) -> None:
        raise TypeError("Learner needs a model: use a named estimator, or estimator_for(model_class).")

    def __init_subclass__(cls, model: type[Model] | None = None, extra: dict | None = None, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        if model is not None:
            cls.model_class = model
            Learner.by_model.setdefault(model, cls)
            defaults = {field.name: field.default for field in dataclasses.fields(model)}
            cls.__init__ = _storing_constructor(defaults | (extra or {}) | {"random_state": 0})  # type: ignore[method-assign]
            cls.__doc__ = cls.__doc__ or model.__doc__

    def to_model(self) -> Model:
        """The pure model with this estimator's settings."""
        values = {field.name: getattr(self, field.name) for field in dataclasses.fields(self.model_class)}
        return self.model_class(**{name: self._setting(name, value) for name, value in values.items()})

    def fit(self, X: Any, y: Any = None) -> Self:
        """Learns from the rows of X; `y` is read only by models that use labels."""
        model = self.to_model()
        model.check()
        (X, image_shape), targets = as_table(X), None
        if model.needs_labels or model.refines:
            X, y = validate_data(self, X, y, dtype="numeric")
            check_classification_targets(y)
            targets = one_hot(np.unique(y, return_inverse=True)[1])
        else:
            X = validate_data(self, X, dtype="numeric")
        x = self._shaped(X, image_shape)
        limit = self.max_components(x.shape, 0 if targets is None else targets.shape[1])
        k = self.n_components
        if k is not None and not (isinstance(k, numbers.Integral) and 1 <= k <= (limit or k)):
            raise ValueError(
                f"n_components must be a whole number from 1{f' to {limit}' if limit else ''} for this data "
                f"(n_samples={len(X)}, n_features={X.shape[1]}), not {k!r}."
            )
        learn([self], x, targets)
        if targets is not None and model.refines:
            self.__dict__.update(vars(refine([self], x, targets)[0]))
        if self.diverged_:
            raise Diverged("Training diverged: lower learning_rate, or let scaling='auto' scale the input.")
        return self

    def transform(self, X: Any) -> np.ndarray:
        """The features of each row, as float32."""
        return self.encode(self.scaled(self._validated(X)))

    def reconstruct(self, X: Any) -> np.ndarray:
        """Each row as the model reproduces it, in the input's units and shape."""
        x = self._validated(X)
        if not self.has_decoder:
            raise ValueError(f"{type(self).__name__} with these settings cannot reconstruct its input.")
        return self.scaling_.invert(self._apply("reconstruct", self.scaled(x))).reshape(np.shape(X))

    def objective(self, X: Any) -> float:
        """The mean of the model's own measure of misfit (`model_.objective_name`), on the scaled input."""
        return float(self._apply("objective", self.scaled(self._validated(X))).mean(dtype=np.float64))

    @property
    def has_decoder(self) -> bool:
        row = self.scaled(np.zeros((1, *self.input_shape_)))[:]
        return jax.eval_shape(self.model_.reconstruct, self.params_, row, unit_mask(self.n_components_)) is not None

    @property
    def components_(self) -> np.ndarray:
        """What each unit responds to, in the scaled input's coordinates: (n_components, ...)."""
        filters = self.model_.filters(self.params_)
        if filters is None:
            raise AttributeError(f"{type(self).__name__} has no components_.")
        return filters[: self.n_components_]

    def max_components(self, shape: tuple[int, ...], n_classes: int) -> int | None:
        """The largest `n_components` for data of this shape, if there is a limit."""
        return self.to_model().max_components(self.model_shape(shape), n_classes)

    def components_for(self, shape: tuple[int, ...], n_classes: int) -> int:
        return int(self.n_components or self.to_model().default_components(self.max_components(shape, n_classes)))

    def model_shape(self, shape: tuple[int, ...]) -> tuple[int, ...]:
        """The shape in which the model sees input of this shape."""
        return shape if self.model_class.takes_images else (shape[0], math.prod(shape[1:]))

    def scaled(self, x: np.ndarray) -> Rows:
        return Scaled(x.reshape(self.model_shape((len(x), *self.input_shape_))), self.scaling_)

    def encode(self, scaled: Rows) -> np.ndarray:
        """`transform` for rows that are checked and scaled already."""
        return self._apply("encode", scaled)

    def _apply(self, verb: str, scaled: Rows) -> np.ndarray:
        model, k = self.model_, self.n_components_
        n_devices = len(devices.current()) if len(scaled) >= _ROWS_A_DEVICE * len(devices.current()) else 1
        arguments, mesh = (model, self.params_, unit_mask(k)), devices.mesh(n_devices)
        if len(scaled) > 1:
            arguments = devices.replicated(arguments, mesh)

        def on_chunk(rows: np.ndarray) -> np.ndarray:
            result = np.asarray(_call(verb, mesh, *arguments, rows))
            return model.trim(result, k) if verb == "encode" else result

        work = model.encode_flops(scaled.shape[1:], k) / _FLOPS_PER_FLOAT
        return map_rows(on_chunk, scaled, int(max(work, math.prod(scaled.shape[1:]) + model.n_outputs(k))), n_devices)

    def _adopt(self, model: Model, k: int, fit: Fit, scaling: Scaling, input_shape: tuple[int, ...]) -> None:
        self.model_, self.n_components_, self.scaling_, self.input_shape_ = model, k, scaling, input_shape
        self.params_, self.losses_ = fit
        self.n_features_in_ = math.prod(input_shape)
        self.diverged_ = not all(np.isfinite(leaf).all() for leaf in jax.tree.leaves(fit))

    @property
    def _n_features_out(self) -> int:
        return self.encode(self.scaled(np.zeros((1, *self.input_shape_)))).shape[1]

    def _setting(self, name: str, value: Any) -> Any:
        return tuple(value) if isinstance(value, list) else value

    def _shaped(self, table: np.ndarray, image_shape: tuple[int, ...] | None) -> np.ndarray:
        return table if image_shape is None else table.reshape(-1, *image_shape)

    def _validated(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        table, shape = as_table(X)
        if shape is not None and len(self.input_shape_) > 1 and shape != self.input_shape_:
            raise ValueError(f"X has images of shape {shape}, but the model learned from {self.input_shape_}.")
        return validate_data(self, table, reset=False, dtype="numeric")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float32"]
        tags.target_tags.required = self.to_model().needs_labels or self.to_model().refines
        return tags


def estimator_for(model_class: type[Model]) -> type[Learner]:
    """The estimator class of any model; one is made if it has none yet."""
    if model_class not in Learner.by_model:
        types.new_class(model_class.__name__, (_Unnamed,), {"model": model_class})
    return Learner.by_model[model_class]


class _Unnamed(Learner):
    """Pickle, and so joblib, cannot look a made class up by name, so it is made again from its model."""

    def __reduce__(self) -> tuple:
        return _new_estimator, (self.model_class,), self.__getstate__()


def _new_estimator(model_class: type[Model]) -> Learner:
    return estimator_for(model_class)()


def learn(learners: Sequence[Learner], x: np.ndarray, targets: np.ndarray | None = None) -> None:
    """Fits learners of one class, scaling and seed in place and together, short of any refinement.

    Those that differ only in how labels refine them share one fit.
    """
    first = learners[0]
    scaling = fit_scaling(x, first.to_model().scaling)
    scaled = Scaled(x.reshape(first.model_shape(x.shape)), scaling)
    n_classes = 0 if targets is None else targets.shape[1]
    resolve = functools.cache(lambda model: model.resolve(scaled))
    with may_refuse():
        wanted = [(resolve(learner.to_model()), learner.components_for(x.shape, n_classes)) for learner in learners]
    jobs = list(dict.fromkeys((model.before_labels(), k) for model, k in wanted))
    fits = dict(zip(jobs, fit_many(_key(first.random_state), jobs, scaled, targets), strict=True))
    for learner, (model, k) in zip(learners, wanted, strict=True):
        learner._adopt(model, k, fits[model.before_labels(), k], scaling, x.shape[1:])


def refine(learners: Sequence[Learner], x: np.ndarray, targets: np.ndarray) -> list[Learner]:
    """Copies of learners that `learn` fitted together, refined with labels."""
    first = learners[0]
    jobs = [(learner.model_, learner.n_components_) for learner in learners]
    starts = [learner.params_ for learner in learners]
    fits = refine_many(_key(first.random_state), jobs, starts, first.scaled(x), targets)
    copies = [copy.copy(learner) for learner in learners]
    for learner, job, fit in zip(copies, jobs, fits, strict=True):
        began_diverged = learner.diverged_
        learner._adopt(*job, fit, first.scaling_, first.input_shape_)
        learner.diverged_ |= began_diverged
    return copies


def one_hot(codes: np.ndarray, n_classes: int | None = None) -> np.ndarray:
    return (codes[:, None] == np.arange(n_classes or codes.max() + 1)).astype(np.float32)


def as_table(X: Any) -> tuple[Any, tuple[int, ...] | None]:
    """X as the table that scikit-learn validates, and (height, width, channels) if it held images."""
    if not hasattr(X, "shape"):
        X = np.asarray(X)
    memory.watch(X)
    if len(X.shape) not in (3, 4):
        return X, None
    return np.asarray(X).reshape(len(X), -1), (*X.shape[1:], 1)[:3]


@functools.partial(jax.jit, static_argnums=(0, 1))
def _call(verb: str, mesh: Mesh | None, model: Model, params: Params, mask: jax.Array, x: jax.Array) -> jax.Array:
    return devices.sharded(getattr(type(model), verb), mesh, WHOLE, WHOLE, SPLIT, WHOLE)(model, params, x, mask)


def _key(random_state: Any) -> jax.Array:
    return jax.random.wrap_key_data(
        check_random_state(random_state).randint(2**32, size=2, dtype=np.uint32), impl="threefry2x32"
    )


def _storing_constructor(defaults: dict[str, Any]) -> Any:
    """A constructor that only stores, with the explicit signature from which scikit-learn reads parameters."""
    positional, keyword = inspect.Parameter.POSITIONAL_OR_KEYWORD, inspect.Parameter.KEYWORD_ONLY
    signature = inspect.Signature(
        [inspect.Parameter("self", positional), inspect.Parameter("n_components", positional, default=None)]
        + [inspect.Parameter(name, keyword, default=default) for name, default in defaults.items()]
    )

    def __init__(self: Learner, *args: Any, **kwargs: Any) -> None:
        bound = signature.bind(self, *args, **kwargs)
        bound.apply_defaults()
        self.__dict__.update({name: value for name, value in bound.arguments.items() if name != "self"})

    __init__.__signature__ = signature  # type: ignore[attr-defined]
    return __init__
