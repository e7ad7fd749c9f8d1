import pytest
from anndata import AnnData
from scanpy.plotting import palettes

from scglean.pl._figure import group_colours


@pytest.mark.parametrize("n_groups", [20, 28, 102])
def test_many_groups_get_the_colours_of_scanpy(n_groups):
    colours = group_colours(AnnData(), None, [str(number) for number in range(n_groups)])
    assert colours == list(getattr(palettes, f"default_{n_groups}"))
