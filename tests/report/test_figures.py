import io

import matplotlib
import numpy as np
import pandas as pd
import pytest
from PIL import Image

from jaxufl.report import figures

pytestmark = pytest.mark.filterwarnings("error")


def lines_of(axes, label):
    return [line for line in axes.lines if line.get_label() == label]


def one_curve(ks, scores):
    return pd.DataFrame({"method": "ae", "k": ks, "test_accuracy": scores})


def assert_lettering_fits(figure):
    figures.to_png(figure)
    for part in [*figure.legends, *figure.axes]:
        box = part.get_tightbbox()
        assert figure.bbox.contains(*box.min) and figure.bbox.contains(*box.max)
    for legend in figure.legends:
        assert not legend.get_tightbbox().overlaps(figure.axes[-1].get_tightbbox())


def test_curves_show_means_in_bands_and_raw_as_a_level(table):
    (axes,) = figures.curves(table).axes
    np.testing.assert_allclose(lines_of(axes, "pca")[0].get_xydata(), [[10, 0.84], [20, 0.89], [40, 0.92]])
    band = axes.collections[0].get_paths()[0].vertices[:, 1]
    assert (band.min(), band.max()) == pytest.approx((0.84 - 0.01 * 2**0.5, 0.92 + 0.01 * 2**0.5))
    np.testing.assert_allclose(lines_of(axes, "raw")[0].get_ydata(), 0.91)
    assert 9 < axes.get_xlim()[0] < axes.get_xlim()[1] < 50


def test_published_curves_are_dashed_in_their_methods_colour(table):
    (axes,) = figures.curves(table, published={"dae": {40: 0.93, 10: 0.81}}).axes
    ours, theirs = lines_of(axes, "dae")
    assert theirs.get_color() == ours.get_color()
    assert theirs.get_linestyle() == "--"
    np.testing.assert_allclose(theirs.get_xydata(), [[10, 0.81], [40, 0.93]])


@pytest.mark.parametrize(
    ("ks", "scale"),
    [([10, 20, 30, 40], "linear"), ([100, 200, 400, 800, 1200, 1600], "log"), ([5], "linear")],
)
def test_the_k_axis_follows_the_grid(ks, scale):
    (axes,) = figures.curves(one_curve(ks, 0.9)).axes
    assert axes.get_xscale() == scale
    assert axes.get_xticks().tolist() == ks


def test_a_collapsed_point_is_written_on_the_edge_and_a_steady_rise_is_not():
    (axes,) = figures.curves(one_curve(range(5), [0.114, 0.85, 0.9, 0.91, 0.92])).axes
    assert axes.get_ylim()[0] > 0.8
    assert [text.get_text() for text in axes.texts] == ["11.4%"]
    (axes,) = figures.curves(one_curve(range(5), [0.3, 0.55, 0.75, 0.9, 0.92])).axes
    assert axes.get_ylim()[0] < 0.3


def test_each_kind_of_objective_has_a_panel(table):
    table.loc[table.method == "dae", "objective_name"] = "negative log-likelihood"
    panels = figures.curves(table, y="objective").axes
    assert [axes.get_ylabel() for axes in panels] == ["Reconstruction error", "Negative log-likelihood"]
    assert [[line.get_label() for line in axes.lines] for axes in panels] == [["pca"], ["dae"]]


def test_fifteen_methods_have_distinct_colours_and_room_for_their_names(table):
    pca = table[table.method == "pca"]
    figure = figures.curves(pd.concat(pca.assign(method=f"dae[noise_level=0.{i}]") for i in range(15)))
    assert len({line.get_color() for line in figure.axes[0].lines}) == 15
    assert_lettering_fits(figure)


def test_time_adds_features_and_classifier(table):
    (axes,) = figures.score_against_time(table, published={"timed": (60, 0.9), "untimed": (None, 0.95)}).axes
    np.testing.assert_allclose(lines_of(axes, "pca")[0].get_xdata(), [0.6, 0.7, 0.9])
    np.testing.assert_allclose(lines_of(axes, "timed")[0].get_xydata(), [[60, 0.9]])
    np.testing.assert_allclose(lines_of(axes, "untimed")[0].get_ydata(), [0.95, 0.95])


@pytest.mark.parametrize("plot", [figures.curves, figures.score_against_time])
def test_a_table_of_failures_gives_empty_axes(table, plot):
    figure = plot(table.assign(test_accuracy=np.nan))
    assert not figure.axes[0].lines
    assert figures.to_png(figure)


@pytest.mark.parametrize(("channels", "shape"), [(1, (6, 6)), (2, (6, 10)), (3, (6, 6, 3))])
def test_mosaics_tile_any_channels_even_of_blank_images(channels, shape):
    (axes,) = figures.image_grid({"Filters": np.zeros((4, 2, 2, channels))}).axes
    assert axes.images[0].get_array().shape == shape


def test_a_common_scale_shows_lost_contrast():
    inputs = np.array([0, 200], np.uint8).reshape(1, 1, 2, 1)
    panels = {"Inputs": inputs, "Reconstructions": inputs / 2}
    for common_scale, brightest in [(True, 0.5), (False, 1)]:
        mosaic = figures.image_grid(panels, common_scale=common_scale).axes[1].images[0].get_array()
        assert mosaic[0, :2].tolist() == [0, brightest]


@pytest.mark.parametrize(("width", "projection"), [(2, "rectilinear"), (3, "3d")])
def test_scatter_names_the_classes_present(width, projection):
    points = np.arange(4.0 * width).reshape(4, width)
    figure = figures.scatter({"FDA": points}, np.array([2, -1, 0, 2]), ["a", "b", "c"])
    assert figure.axes[0].name == projection
    assert [text.get_text() for text in figure.legends[0].texts] == ["unlabelled", "a", "c"]
    assert [len(line.get_xdata()) for line in figure.axes[0].lines] == [1, 1, 2]


def test_confusion_puts_true_classes_down_the_side():
    (axes,) = figures.confusion([[5, 2], [0, 0]], ["a", "b"]).axes
    assert {text.get_position(): text.get_text() for text in axes.texts} == {(0, 0): "5", (1, 0): "2"}


def test_confusion_of_many_long_names_fits():
    names = [f"a rather long name for class number {index}" for index in range(120)]
    assert_lettering_fits(figures.confusion(np.eye(120, dtype=int), names))


def test_users_words_are_drawn_as_typed(table):
    settings = dict(matplotlib.rcParams)
    names = {"raw": "_a", "pca": r"$\nonsense{$", "dae": "猫\t<b>"}
    figure = figures.curves(table.replace({"method": names}), title="$^$")
    assert Image.open(io.BytesIO(figures.to_png(figure))).format == "PNG"
    shown = [text.get_text().replace(r"\$", "$").lstrip("\u200b") for text in figure.legends[0].texts]
    assert shown == ["_a", r"$\nonsense{$", "猫 <b>"]
    assert dict(matplotlib.rcParams) == settings


def test_save_writes_one_png(tmp_path):
    figures.save(figures.image_grid({"": np.ones((1, 2, 2, 1))}), tmp_path / "filters.png")
    assert [path.name for path in tmp_path.iterdir()] == ["filters.png"]
    assert (tmp_path / "filters.png").read_bytes().startswith(b"\x89PNG")
