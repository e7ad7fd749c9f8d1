from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
from joblib import cpu_count
from threadpoolctl import threadpool_info, threadpool_limits

from scglean._calls.threads import in_parallel, n_threads, serial_libraries, side_by_side


def thread_counts():
    return {pool["num_threads"] for pool in threadpool_info() if pool["internal_api"] == "openblas"}


def test_calls_that_overlap_give_the_users_thread_count_back():
    first, second = serial_libraries(), serial_libraries()
    with threadpool_limits(2, user_api="blas"):
        if thread_counts() != {2}:
            pytest.skip("needs a threaded OpenBLAS")
        first.__enter__()
        second.__enter__()
        first.__exit__(None, None, None)
        assert thread_counts() == {1}
        assert not second.__exit__(KeyboardInterrupt, KeyboardInterrupt(), None)
        assert thread_counts() == {2}


def test_torch_has_one_thread_in_a_method_and_its_tasks_and_the_users_number_afterwards(monkeypatch):
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    before = torch.get_num_threads()
    torch.set_num_threads(3)
    try:
        with serial_libraries():
            assert (
                in_parallel(
                    lambda _: (torch.get_num_threads(), n_threads() if cpu_count() > 1 else 1), range(4)
                )
                == [(1, 1)] * 4
            )
            assert torch.get_num_threads() == 1
        with ThreadPoolExecutor(1) as pool:
            assert (torch.get_num_threads(), pool.submit(torch.get_num_threads).result()) == (3, 3)
    finally:
        torch.set_num_threads(before)


@pytest.mark.parametrize("allowed", ["1", "4"])
def test_tasks_keep_their_order_and_pass_on_an_error(monkeypatch, allowed):
    monkeypatch.setenv("OMP_NUM_THREADS", allowed)
    assert n_threads() == min(int(allowed), cpu_count())
    assert in_parallel(str, range(20)) == [str(number) for number in range(20)]
    with pytest.raises(ZeroDivisionError):
        side_by_side(lambda: 1, lambda: 1 / 0)
