"""Steps turn rows into features, and combine into the pipelines that a sweep tries.

Coates's single-layer network, with K left open for a sweep to fill in:

>>> from jaxufl.models.kmeans import KMeans
>>> coates = Chain(Scale(), OnWindows((6, 6), Chain(Contrast(), Whiten(), KMeans()), Pool(2)))
>>> coates.with_k(100).cost((50_000, 32, 32, 3)).output
(400,)
"""

from jaxufl.steps.base import Step
from jaxufl.steps.combine import Chain, Concat, Mirror
from jaxufl.steps.dinov2 import Dinov2
from jaxufl.steps.foreign import Foreign
from jaxufl.steps.learn import Learn
from jaxufl.steps.on_windows import OnWindows
from jaxufl.steps.pooling import Downsample, Pool, Shrink
from jaxufl.steps.scale import Scale
from jaxufl.steps.signals import Derivative, ScaleChannels, StandardizeRows
from jaxufl.steps.whitening import Contrast, Whiten, WhitenCodes

__all__ = [
    "Chain",
    "Concat",
    "Contrast",
    "Derivative",
    "Dinov2",
    "Downsample",
    "Foreign",
    "Learn",
    "Mirror",
    "OnWindows",
    "Pool",
    "Scale",
    "ScaleChannels",
    "Shrink",
    "StandardizeRows",
    "Step",
    "Whiten",
    "WhitenCodes",
]
