"""The two kinds of layer that networks on images are made of."""

from jaxufl.steps.combine import Chain
from jaxufl.steps.learn import Learn
from jaxufl.steps.on_windows import OnWindows
from jaxufl.steps.pooling import Downsample, Pool
from jaxufl.steps.whitening import Contrast, Whiten, WhitenCodes

# An image's windows of codes cost a pass through the layers below, so many are taken from each.
_CODE_WINDOWS_AN_IMAGE = 32


def pixel_layer(
    side: int,
    contrast: Contrast,
    whiten: Whiten,
    learn: Learn,
    pool: Pool | Downsample,
    n_patches: int | None,
    stride: int = 1,
) -> OnWindows:
    """A first layer, which learns from normalised and whitened square patches."""
    return OnWindows((side, side), Chain(contrast, whiten, learn), pool, stride, n_patches)


def code_layer(side: int, n_inputs: int, learn: Learn, pool: Pool | Downsample, n_patches: int | None) -> OnWindows:
    """An upper layer, which learns from the top `n_inputs` principal directions of square windows of codes."""
    return OnWindows((side, side), Chain(WhitenCodes(n_inputs), learn), pool, 1, n_patches, _CODE_WINDOWS_AN_IMAGE)
