import sys

import pytest

from scglean._calls.progress import progress_bar


@pytest.mark.parametrize(
    ("is_terminal", "disable", "show", "is_drawn"),
    [(True, "", True, True), (False, "", True, False), (True, "1", True, False), (True, "", False, False)],
)
def test_a_bar_is_drawn_only_where_it_is_watched_and_wanted(
    monkeypatch, is_terminal, disable, show, is_drawn
):
    monkeypatch.delitem(sys.modules, "ipykernel", raising=False)
    monkeypatch.setattr(sys.stderr, "isatty", lambda: is_terminal)
    monkeypatch.setenv("TQDM_DISABLE", disable)
    with progress_bar("Work", 1, show=show) as bar:
        assert bar.disable != is_drawn
