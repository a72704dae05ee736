import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy import stats

from jaxufl.compute import chunks, memory, noise
from jaxufl.compute.widths import first_units, padded_width, unit_mask


def test_widths_hold_k_and_waste_little():
    for k in range(1, 5000):
        assert k <= padded_width(k) <= max(k + 63, 17 * k / 16)
        assert padded_width(padded_width(k)) == padded_width(k)
    assert unit_mask(3).tolist() == [1] * 3 + [0] * 61


def test_first_units_keeps_the_start_of_each_run():
    assert first_units(np.arange(8)[None], 2, 4).tolist() == [[0, 1, 4, 5]]


def test_fifty_batch_sizes_use_five_shapes_and_keep_their_order():
    shapes = set()

    def double(rows):
        shapes.add(len(rows))
        return 2 * rows

    for n in np.unique(np.geomspace(1, 100_000, 55).astype(int)):
        x = np.arange(n, dtype="f4")[:, None]
        np.testing.assert_array_equal(chunks.map_rows(double, x), 2 * x)
    assert len(shapes) <= 5


@pytest.mark.parametrize("n", [100, 256, 257, 1000])
def test_chunked_sums_count_each_row_once(n):
    x = jnp.arange(n, dtype="float32")[:, None]
    total = chunks.sum_over_chunks(lambda rows, weights: weights @ rows, x, width=1 << 30)
    assert total.item() == n * (n - 1) / 2


def test_a_cpu_shares_aligned_arrays():
    x = memory.empty((100, 7))
    assert jax.device_put(x, jax.devices("cpu")[0]).unsafe_buffer_pointer() == x.ctypes.data


def test_noise_has_the_right_distributions(key):
    assert stats.kstest(np.asarray(noise.uniform(key, (50_000,))), "uniform").pvalue > 0.001
    assert stats.kstest(np.asarray(noise.normal(key, (50_000,))), "norm").pvalue > 0.001
    assert sorted(noise.permutation(key, 101).tolist()) == list(range(101))


def test_split_keys_and_neighbouring_elements_are_uncorrelated(key):
    draws = np.stack([noise.uniform(each, (20_001,)) for each in (key, *noise.split(key, 15))])
    correlations = np.corrcoef(np.concatenate([draws[:, 1:], draws[:, :-1]]))
    assert np.abs(correlations - np.eye(32)).max() < 0.035


def test_the_first_rows_of_a_draw_do_not_depend_on_its_height(key):
    np.testing.assert_array_equal(noise.uniform(key, (64, 5)), noise.uniform(key, (128, 5))[:64])


@pytest.mark.parametrize("width", [1, 7, 16, 64, 400])
def test_row_argmax_is_numpys_with_ties_to_the_first(rng, width):
    scores = rng.integers(-40, 0, size=(300, width)).astype(np.float32)
    np.testing.assert_array_equal(chunks.row_argmax(scores), scores.argmax(1))
