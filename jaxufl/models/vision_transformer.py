"""DINOv2's vision transformer (Oquab et al., 2023), for inference only."""

import functools
from collections.abc import Mapping
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np

from jaxufl.compute.precision import product
from jaxufl.models.base import Params

PATCH = 14
HEAD_WIDTH = 64
_MEAN, _DEVIATION = np.array([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]], "f4").reshape(2, 1, 1, 1, 3)
_LayerNorm = functools.partial(nn.LayerNorm, epsilon=1e-6, use_fast_variance=False)


class Linear(nn.Module):
    """A dense layer whose product is as precise as its kernel. The kernel is (outputs, inputs), as published."""

    n_outputs: int

    @nn.compact
    def __call__(self, x: jax.Array) -> jax.Array:
        kernel = self.param("kernel", nn.initializers.lecun_normal(), (self.n_outputs, x.shape[-1]))
        return product(x, kernel) + self.param("bias", nn.initializers.zeros, (self.n_outputs,))[None]


class Block(nn.Module):
    """Self-attention and then a two-layer perceptron, each added to its input. Tokens are (images, tokens, width)."""

    @nn.compact
    def __call__(self, tokens: jax.Array, _: None) -> tuple[jax.Array, None]:
        n_images, n_tokens, width = tokens.shape
        x = tokens.reshape(-1, width)
        projected = Linear(3 * width, name="qkv")(_LayerNorm(name="norm1")(x))
        # One image at a time, the attention weights stay in a CPU's cache.
        attended = jax.lax.map(_attention, projected.reshape(n_images, n_tokens, 3, -1, HEAD_WIDTH))
        x += Linear(width, name="mix")(attended.reshape(-1, width))
        hidden = Linear(4 * width, name="expand")(_LayerNorm(name="norm2")(x))
        x += Linear(width, name="contract")(0.5 * hidden * (1 + jax.lax.erf(hidden / np.sqrt(2, dtype=np.float32))))
        return x.reshape(tokens.shape), None


class VisionTransformer(nn.Module):
    """From square RGB images in 0..1 to their class token beside their mean patch token: (images, 2 * width)."""

    width: int
    depth: int

    @nn.compact
    def __call__(self, images: jax.Array) -> jax.Array:
        n_images, side = len(images), images.shape[1] // PATCH
        patches = ((images - _MEAN) / _DEVIATION).reshape(n_images, side, PATCH, side, PATCH, 3)
        patches = patches.transpose(0, 1, 3, 5, 2, 4).reshape(n_images * side**2, -1)
        tokens = Linear(self.width, name="embed")(patches).reshape(n_images, side**2, self.width)
        # The first position is the class token, which has no patch.
        positions = self.param("positions", nn.initializers.normal(), (1 + side**2, self.width))
        tokens = jnp.pad(tokens, [(0, 0), (1, 0), (0, 0)]) + positions[None]
        blocks = nn.scan(Block, variable_axes={"params": 0}, split_rngs={"params": True}, length=self.depth)
        tokens = _LayerNorm(name="norm")(blocks(name="blocks")(tokens, None)[0])
        return jnp.concatenate([tokens[:, 0], tokens[:, 1:].mean(1)], axis=1)


def _attention(qkv: jax.Array) -> jax.Array:
    """From (tokens, 3, heads, head width) to (tokens, heads, head width)."""
    queries, keys, values = qkv.transpose(1, 2, 0, 3)
    logits = jnp.einsum("htd,hsd->hts", queries * HEAD_WIDTH**-0.5, keys)
    weights = jnp.exp(logits - logits.max(-1, keepdims=True))
    return (jnp.einsum("hts,hsd->htd", weights, values) / weights.sum(-1, keepdims=True)).transpose(1, 0, 2)


def from_checkpoint(tensors: Mapping[str, np.ndarray], depth: int, image_size: int) -> Params:
    """The module's parameters for images of this size, from a checkpoint with transformers' names."""

    def layer(name: str, weight: str = "kernel") -> dict[str, np.ndarray]:
        return {weight: tensors[f"{name}.weight"], "bias": tensors[f"{name}.bias"]}

    def scaled(name: str, scale: str) -> dict[str, np.ndarray]:
        """A layer with the gains that follow it folded in."""
        gains = tensors[f"{scale}.lambda1"]
        return {"kernel": gains[:, None] * tensors[f"{name}.weight"], "bias": gains * tensors[f"{name}.bias"]}

    def block(name: str) -> dict[str, Any]:
        heads = (layer(f"{name}.attention.attention.{part}") for part in ("query", "key", "value"))
        return {
            "norm1": layer(f"{name}.norm1", "scale"),
            "qkv": jax.tree.map(lambda *parts: np.concatenate(parts), *heads),
            "mix": scaled(f"{name}.attention.output.dense", f"{name}.layer_scale1"),
            "norm2": layer(f"{name}.norm2", "scale"),
            "expand": layer(f"{name}.mlp.fc1"),
            "contract": scaled(f"{name}.mlp.fc2", f"{name}.layer_scale2"),
        }

    embed, positions = layer("embeddings.patch_embeddings.projection"), tensors["embeddings.position_embeddings"][0]
    first = positions[:1] + tensors["embeddings.cls_token"][0]
    params = {
        "embed": embed | {"kernel": embed["kernel"].reshape(len(embed["kernel"]), -1)},
        "positions": np.concatenate([first, _resized_grid(positions[1:], image_size // PATCH)]),
        "blocks": jax.tree.map(lambda *parts: np.stack(parts), *(block(f"encoder.layer.{n}") for n in range(depth))),
        "norm": layer("layernorm", "scale"),
    }
    return jax.tree.map(lambda array: array.astype(np.float32, copy=False), params)


def _resized_grid(grid: np.ndarray, side: int) -> np.ndarray:
    """Resizes a flattened square grid of vectors as PyTorch does, whose cubic kernel is not `jax.image`'s."""
    old = round(len(grid) ** 0.5)
    centres = (np.arange(side) + 0.5) * old / side - 0.5
    taps = np.floor(centres).astype(int)[:, None] + np.arange(-1, 3)
    gap = np.abs(taps - centres[:, None])
    strengths = np.where(gap <= 1, (1.25 * gap - 2.25) * gap**2 + 1, -0.75 * (gap - 1) * (gap - 2) ** 2)
    matrix = np.einsum("nt,nto->no", strengths, np.eye(old)[taps.clip(0, old - 1)])
    return np.einsum("ia,jb,abw->ijw", matrix, matrix, grid.reshape(old, old, -1), optimize=True).reshape(side**2, -1)


def row_flops(width: int, depth: int, image_size: int) -> float:
    n_tokens = 1 + (image_size // PATCH) ** 2
    return depth * n_tokens * width * (24.0 * width + 4 * n_tokens)
