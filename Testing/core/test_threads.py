import threading

import pytest

from BrainTumorSegLib.core.errors import InputError
from BrainTumorSegLib.core.threads import in_threads, meanwhile, thread_count


def test_results_keep_their_order_even_if_a_later_one_is_ready_first(monkeypatch):
    monkeypatch.setenv("BRAINTUMORSEG_THREADS", "2")
    overtaken = threading.Event()

    def square(number):
        if number == 0:
            assert overtaken.wait(60)
        elif number == 2:
            overtaken.set()
        return number**2

    assert list(in_threads(square, range(9))) == [number**2 for number in range(9)]


def test_a_thread_count_that_is_no_number_is_refused(monkeypatch):
    monkeypatch.setenv("BRAINTUMORSEG_THREADS", "auto")
    with pytest.raises(InputError, match="not 'auto'"):
        thread_count()


@pytest.mark.parametrize("count", ["1", "2"])
def test_work_beside_a_block_gives_its_result_or_its_error(count, monkeypatch):
    monkeypatch.setenv("BRAINTUMORSEG_THREADS", count)
    with meanwhile(threading.get_ident) as other, meanwhile(lambda: 1 / 0) as failing:
        assert (other() == threading.get_ident()) == (count == "1")
        with pytest.raises(ZeroDivisionError):
            failing()
