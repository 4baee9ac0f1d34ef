import numpy as np
import pytest
from media import detections

from yolocli.data.dataset import Dataset, make_sample
from yolocli.evaluation.average_precision import measure

A, B, C, NOWHERE = (0, 0, 10, 10), (20, 0, 30, 10), (40, 0, 50, 10), (70, 70, 80, 80)


def ap(found, difficult=(False, False, False)):
    sample = make_sample(None, (100, 100), np.array([A, B, C]), [0, 0, 0], difficult)
    rows = [(*box, 0.9 - rank / 10, 0) for rank, box in enumerate(found)]
    accuracy = measure(Dataset(("cat", "dog"), [sample]), [detections(*rows)])
    assert list(accuracy.ap) == ["cat"]  # there is no dog to find
    return accuracy.map


def test_eleven_points_worked_by_hand():
    # Recall 1/3 at precision 1 covers 0 to 0.3; recall 2/3 at precision 2/3 covers 0.4 to 0.6.
    assert ap([A, NOWHERE, B]) == pytest.approx(100 * (4 + 3 * 2 / 3) / 11)
    assert (ap([A, B, C]), ap([])) == (100, 0)


def test_a_second_box_on_an_object_is_a_miss():
    assert ap([A, A, B]) == ap([A, NOWHERE, B])


def test_half_overlap_is_the_line():
    assert ap([(0, 0, 10, 5.1)]) == ap([A])
    assert ap([(0, 0, 10, 4.9)]) == 0


def test_difficult_objects_count_neither_way():
    assert ap([C, C, A, B], (False, False, True)) == ap([A, B], (False, False, True)) == 100
