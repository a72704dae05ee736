"""A sweep's saved model without the estimators around its steps. Importing those would double a prediction's time."""

import contextlib
import json
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from jaxufl.atlas.survey import Atlas
from jaxufl.compute.blocks import flat
from jaxufl.data import Recipe
from jaxufl.steps import Chain
from jaxufl.storage.folder import MODEL
from jaxufl.storage.unpacking import unpack

FORMAT_VERSION = 2


class Parts(NamedTuple):
    """As a `Pipeline` has them, but for `step`, which stands for all its transformers."""

    recipe: Recipe
    step: Chain
    classifier: Any
    classes: np.ndarray
    atlas: Atlas | None

    def features(self, x: np.ndarray) -> np.ndarray:
        return flat(self.step.transform(x)[:])[:]


def read_file(path: Path) -> tuple[int, Any, dict[str, np.ndarray]]:
    """The format, the packed model and the arrays of a model file, or of the one in a run's folder."""
    path = path / MODEL if path.is_dir() else path
    with path.open("rb") as file:
        try:
            with np.lib.npyio.NpzFile(file, allow_pickle=False) as archive:
                arrays = dict(archive)
            description = json.loads(arrays["description"].tobytes())
            version, packed = int(description["version"]), description.get("model")
        except Exception as error:  # Decoders raise nearly every kind of exception on damaged bytes.
            raise ValueError(f"{path} is not a jaxufl model file, or it is damaged: {error}") from error
    if version > FORMAT_VERSION:
        raise ValueError(f"{path} has format {version}; this jaxufl reads up to {FORMAT_VERSION}. Upgrade jaxufl.")
    return version, packed, arrays


def load_parts(path: Path) -> Parts:
    """A file of an older format, or with a user's class, is loaded whole, since that migrates and checks it."""
    match read_file(path):
        case version, {"pipeline": {"steps": {"tuple": [*steps]}} as fields}, arrays if version == FORMAT_VERSION:
            with contextlib.suppress(KeyError, TypeError, AttributeError):
                step = Chain(*(unpack(each["estimator"][2]["step_"], arrays) for each in steps))
                recipe, classes, atlas = (unpack(fields[name], arrays) for name in ("recipe", "classes", "atlas"))
                return Parts(recipe, step, unpack(_without_probe(fields["classifier"]), arrays), classes, atlas)

    from jaxufl.estimators.learner import fitted_step
    from jaxufl.estimators.pipeline import Pipeline
    from jaxufl.storage.models import load

    if not isinstance(model := load(path), Pipeline):
        raise ValueError(f"{path} holds a lone estimator, not a sweep's model. Use it through jaxufl.load.")
    return Parts(model.recipe, Chain(*map(fitted_step, model.steps)), model.classifier, model.classes, model.atlas)


def _without_probe(packed: Any) -> Any:
    """The probe is needed only for training again."""
    return packed and {kind: [key, fields | {"probe": None}] for kind, (key, fields) in packed.items()}
