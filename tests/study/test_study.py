import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest

from caal_core.methods import METHODS
from caal_core.study import plots
from caal_core.study.statistics import mean_curves
from caal_core.study.sweep import sweep


@pytest.fixture(autouse=True)
def closed():
    yield
    plt.close("all")


@pytest.fixture(scope="module")
def results():
    return sweep(["pima", "cmc"], ["margin", "random"], cycles=5, runs=3, n_jobs=1, cache=False)


def test_each_named_method_has_a_colour_of_its_own():
    assert METHODS.keys() <= plots.METHOD_STYLES.keys()
    assert len({plots.style(name)["color"] for name in METHODS}) == len(METHODS)


def test_a_figure_draws_the_numbers_that_it_returns(results):
    figure, numbers = plots.learning_curves(results, ["gmean", "f_measure"], x="n_labels", panel=(3, 2))
    assert figure.get_figwidth() == 6
    assert [ax.get_title() for ax in figure.axes] == ["pima", "cmc"] * 2
    assert (figure.axes[2].get_xlabel(), figure.axes[2].get_ylabel()) == ("Labels", "Average F-measure")
    assert "3 runs" in figure.legends[0].get_title().get_text()
    line = figure.axes[3].lines[1]
    expected = results.query("dataset == 'cmc' and method == 'random'").groupby("n_labels").f_measure.mean()
    np.testing.assert_allclose(line.get_xydata(), expected.reset_index())
    np.testing.assert_allclose(numbers["mean"].tail(6), expected)
    assert line.get_color() == plots.style("random")["color"]


def test_users_names_stay_text_and_get_distinct_colours(results):
    names = [r"$\nonsense{$", "_mine", *"abcdef"]
    many = pd.concat(
        results.query("method == 'margin' and dataset == 'pima'").assign(method=name) for name in names
    )
    figure, _ = plots.learning_curves(many.assign(dataset=names[0]))
    figure.canvas.draw()
    assert len({line.get_color() for line in figure.axes[0].lines}) == len(figure.legends[0].texts) == 8


def test_many_methods_get_bars_and_a_log_axis_keeps_cycle_zero(results):
    many = pd.concat(results.assign(method=results.method + name) for name in "ab")
    figure, numbers = plots.learning_curves(many, log_x=True)
    ax, curve = figure.axes[0], numbers.query("dataset == 'pima' and method == 'margina'")
    assert ax.get_xlim()[0] <= 0 and "95% bars" in figure.legends[0].get_title().get_text()
    bars = {(x, low, high) for (x, low), (_, high) in ax.collections[0].get_segments()}
    assert len(bars) > 2 and bars <= set(zip(curve.cycle, curve.low, curve.high, strict=True))


def test_a_heat_map_does_not_make_trifles_look_large():
    figure = plots.heat_map(pd.DataFrame([[0.700, 0.702], [0.701, np.nan]], columns=[0.5, 1]))
    assert figure.axes[0].collections[0].get_clim() == pytest.approx((0.676, 0.726))


def test_saving_gives_the_same_bytes_each_time(results, tmp_path):
    for name in ("one", "two"):
        plots.save_figure(plots.distribution(results, "gmean", by="method"), tmp_path / name)
    for kind in ("png", "pdf"):
        assert (tmp_path / f"one.{kind}").read_bytes() == (tmp_path / f"two.{kind}").read_bytes()


def test_the_subject_is_solid_and_on_top_in_panels_of_five_curves_at_most(results):
    rivals = ["badge", "coreset", "typiclust", "probcover", "maxherding", "uherding", "qbc", "bald", "caal"]
    one = results.query("method == 'margin' and dataset == 'pima'")
    many = pd.concat(
        one.assign(method=name, gmean=one.gmean / (1 + n)) for n, name in enumerate([*rivals, "mine"])
    )
    figure, _ = plots.learning_curves(many, ours="mine")
    assert len({ax.get_ylim() for ax in figure.axes}) == 1
    assert [line.get_label() for ax in figure.axes for line in ax.lines[:-1]] == rivals
    for ax in figure.axes:
        *others, mine = ax.lines
        assert len(ax.lines) == len(ax.collections) <= 5 and not mine.is_dashed()
        assert all(line.is_dashed() and line.zorder < mine.zorder for line in others)
        assert all(line.get_color() == plots.style(line.get_label())["color"] for line in others)
    with pytest.raises(ValueError, match="'mien' is not among"):
        plots.learning_curves(many, ours="mien")


def test_the_subject_gives_way_to_a_colour_that_is_taken_however_it_is_spelt():
    assert plots.looks(["mine", "rival"], ours="mine")["mine"]["color"] == plots.BLACK
    assert plots.looks(["mine", "rival"], {"rival": {"color": "k"}}, "mine")["mine"]["color"] != plots.BLACK


def test_batch_sizes_get_panels_of_their_own_and_are_never_averaged(results):
    both = pd.concat([results, results.assign(batch_size=10, gmean=results.gmean / 2)])
    figure, numbers = plots.learning_curves(both)
    assert figure.axes[3].get_title() == "cmc\nbatch size 10"
    means = numbers.groupby("batch_size")["mean"].mean()
    assert means["1"] == pytest.approx(2 * means["10"])
    with pytest.raises(ValueError, match="several values of batch_size"):
        mean_curves(both)
