import threading

import numpy as np
from threadpoolctl import threadpool_info, threadpool_limits

from starwise.core.blas import limit_blas_threads


def get_thread_counts():
    return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}


def test_limit_holds_until_the_last_of_two_overlapping_fits_ends():
    np.eye(2) @ np.eye(2)
    has_started, may_end = threading.Event(), threading.Event()

    def run_first_fit():
        with limit_blas_threads():
            has_started.set()
            may_end.wait()

    with threadpool_limits(2, "blas"):
        first_fit = threading.Thread(target=run_first_fit)
        first_fit.start()
        has_started.wait()
        with limit_blas_threads():
            may_end.set()
            first_fit.join()
            assert get_thread_counts() == {1}
        assert get_thread_counts() == {2}
