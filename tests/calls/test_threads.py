import pytest
from threadpoolctl import threadpool_info, threadpool_limits

from scglean._calls.threads import one_blas_thread


def thread_counts():
    return {pool["num_threads"] for pool in threadpool_info() if pool["internal_api"] == "openblas"}


def test_calls_that_overlap_give_the_users_thread_count_back():
    first, second = one_blas_thread(), one_blas_thread()
    with threadpool_limits(2, user_api="blas"):
        if thread_counts() != {2}:
            pytest.skip("needs a threaded OpenBLAS")
        first.__enter__()
        second.__enter__()
        first.__exit__(None, None, None)
        assert thread_counts() == {1}
        assert not second.__exit__(KeyboardInterrupt, KeyboardInterrupt(), None)
        assert thread_counts() == {2}
