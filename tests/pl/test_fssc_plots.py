import matplotlib.pyplot as plt
import numpy as np
import scanpy as sc
from matplotlib.colors import to_hex

import scglean as sg


def test_the_path_plot_draws_the_stored_path(clustered):
    ax = plt.subplots()[1]
    assert sg.pl.path(clustered, ax=ax) is ax
    np.testing.assert_array_equal(
        ax.lines[0].get_xydata(), clustered.uns["fssc"]["path"][["n_genes", "agreement"]]
    )


def test_the_heatmap_shows_scanpys_means_and_colours_with_names_as_text(clustered):
    clustered.var_names = [rf"$\{name}$" for name in clustered.var_names]
    clustered.uns["fssc_colors"] = ["#111111", "#222222", "#333333"]
    figure = sg.pl.heatmap(clustered, order="rank", scale=False, return_fig=True)
    figure.canvas.draw()  # as mathematics, these names would not parse
    sc.pp.normalize_total(clustered)
    sc.pp.log1p(clustered)
    markers = sg.get.markers(clustered, n_genes=5)
    in_turns = [markers[cluster][rank] for rank in range(5) for cluster in "012"]
    means = clustered.to_df()[in_turns].groupby(clustered.obs["fssc"], observed=True).mean()
    np.testing.assert_allclose(figure.axes[0].images[0].get_array(), means.T, rtol=1e-4)
    assert [to_hex(bar.get_facecolor()) for bar in figure.axes[0].patches] == clustered.uns["fssc_colors"]
