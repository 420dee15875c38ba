import numpy as np
import pytest

from fitness import FitnessError, Function


def test_function_is_applied_to_each_trial():
    square = Function(name="square", function=lambda rates: rates["a"] ** 2, digest="")
    assert square(["a"], np.array([[[1.0], [2]], [[3], [4]]])).tolist() == [[1, 4], [9, 16]]


@pytest.mark.parametrize("result", [float("nan"), float("inf"), 1e200, None, "1", 1j])
def test_result_other_than_a_finite_number_is_rejected(result):
    with pytest.raises(FitnessError, match="not a finite number"):
        Function(name="invalid", function=lambda rates: result, digest="")(["a"], np.ones(1))
