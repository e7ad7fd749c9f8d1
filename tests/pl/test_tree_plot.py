"""The tree's plot shows what ``get.tree`` and ``tl.cut`` give."""

from itertools import combinations

import matplotlib.pyplot as plt
import pytest
from matplotlib.colors import to_hex

import scglean as sg


def texts(axes):
    return [text.get_text() for text in axes.texts]


def tips(axes):
    """Each tip's texts after its genes, and its colour, by its genes."""
    dots = axes.collections[-1]
    found = {}
    for (_, y), colour in zip(dots.get_offsets(), dots.get_facecolors(), strict=True):
        genes, *others = [text.get_text() for text in axes.texts if text.get_position()[1] == y]
        found[genes] = (*others, to_hex(colour))
    return found


def test_tips_have_their_genes_names_cells_checks_and_colours_with_names_as_text(clustered):
    clustered.var_names = [rf"$\{name}$" for name in clustered.var_names]
    clustered.rename_categories("fssc", ["$x^$", "B", "C"])
    clustered.uns["fssc_colors"] = ["#111111", "#222222", "#333333"]
    clustered.uns["fssc"]["checks"].loc["0"] = ["1", "depth", "2", 0.9]
    axes = sg.pl.tree(clustered, show=False)
    axes.figure.canvas.draw()  # as mathematics, these names would not parse
    genes = sg.get.tree(clustered).query("is_cluster").set_index("cluster")["genes"].map(", ".join)
    genes = genes.str.replace("$", r"\$")
    sizes = clustered.obs["fssc"].value_counts().astype(str)
    assert tips(axes) == {
        genes["$x^$"]: (r"\$x^\$", sizes["$x^$"], "", "#111111"),
        genes["B"]: ("B", sizes["B"], "differs from C mostly by depth", "#222222"),
        genes["C"]: ("C", sizes["C"], "", "#333333"),
    }


def test_a_split_without_a_valley_is_dashed(clustered):
    nodes = clustered.uns["fssc"]["tree"]
    nodes.loc[nodes["parent"].iloc[[1, 3]].astype(str), "evidence"] = [3.0, 2.99]
    axes = sg.pl.tree(clustered, show=False)
    assert [line.get_linestyle() for line in axes.lines] == ["-", "--"]
    assert [text[-3:] for text in texts(axes) if text.startswith("splits")] == ["3.0", "2.9"]
    assert "No clear gap" in axes.get_legend().get_texts()[1].get_text()


def test_a_cut_is_drawn_under_its_names_until_its_tree_is_gone(clustered):
    sg.tl.cut(clustered, 5, key_added="fine")
    drawn = tips(sg.pl.tree(clustered, n_clusters=5, show=False))
    sizes = clustered.obs["fine"].value_counts().astype(str).to_dict()
    assert {name: n_cells for name, n_cells, _ in drawn.values()} == sizes
    clustered.rename_categories("fine", list("abcde"))
    renamed = {genes: ("abcde"[int(name)], *rest) for genes, (name, *rest) in drawn.items()}
    assert tips(sg.pl.tree(clustered, "fine", show=False)) == renamed
    assert "(no cells left)" in texts(sg.pl.tree(clustered[clustered.obs["fine"] != "b"], "fine", show=False))
    clustered.obs["fssc_leaf"] = clustered.obs["fssc_leaf"].to_numpy()[::-1]
    with pytest.raises(ValueError, match="no longer matches the tree"):
        sg.pl.tree(clustered, "fine")
    with pytest.raises(ValueError, match="leaves of the tree"):
        sg.pl.tree(clustered, n_clusters=1000)


@pytest.mark.parametrize("n_clusters", [1, 15])
@pytest.mark.parametrize("is_users", [False, True])
def test_no_text_covers_another_or_leaves_the_figure(clustered, n_clusters, is_users):
    ax = plt.subplots()[1] if is_users else None
    figure = sg.pl.tree(clustered, n_clusters=n_clusters, ax=ax, return_fig=True)
    figure.canvas.draw()
    boxes = [text.get_window_extent() for text in figure.axes[0].texts]
    assert not any(one.overlaps(other) for one, other in combinations(boxes, 2))
    assert all(figure.bbox.contains(*corner) for box in boxes for corner in box.corners())
