import json
from contextlib import closing

import numpy as np
import pytest
from media import detections

from yolocli.data.dataset import Dataset, Sample
from yolocli.evaluation.coco import coco_ap
from yolocli.evaluation.error_types import error_types
from yolocli.evaluation.mistakes import find_mistakes
from yolocli.evaluation.threshold import at_threshold, best_conf
from yolocli.evaluation.voc import voc_ap
from yolocli.media.pictures import read_picture, write_picture
from yolocli.media.sources.opening import open_source
from yolocli.models.catalog import SAMPLE_CLIP

A, B, C, NOWHERE = (0, 0, 10, 10), (20, 0, 30, 10), (40, 0, 50, 10), (70, 70, 80, 80)


def sample(boxes, class_ids, difficult=False, crowd=False):
    flags = (np.broadcast_to(flag, len(boxes)) for flag in (difficult, crowd))
    return Sample(None, (100, 100), np.array(boxes, np.float32), np.array(class_ids), *flags)


def ranked(found):
    return [detections(*[(*box, 0.9 - rank / 10, 0) for rank, box in enumerate(found)])]


def ap(found, difficult=False, crowd=False, eleven_points=True):
    accuracy = voc_ap(
        Dataset(("cat", "dog"), [sample([A, B, C], [0, 0, 0], difficult, crowd)]), ranked(found), eleven_points
    )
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


def test_a_box_within_a_crowd_counts_neither_way():
    last = (False, False, True)
    assert ap([(41, 1, 43, 3), A, B], difficult=last, crowd=last) == 100 > ap([(41, 1, 43, 3), A, B], difficult=last)


def test_area_and_coco_worked_by_hand():
    assert ap([A, NOWHERE, B], eleven_points=False) == pytest.approx(100 * (1 + 2 / 3) / 3)
    # IoU 0.72 passes five of the ten thresholds.
    assert coco_ap(Dataset(("cat",), [sample([A], [0])]), ranked([(0, 0, 10, 7.2)])).map == pytest.approx(50)


@pytest.mark.parametrize("seed", range(5))
def test_voc_rules_agree_with_pycocotools(seed):
    """Where objects do not overlap, COCO's matching at IoU 0.5 is VOC's, and only the recall points differ."""
    rng, samples, results = np.random.default_rng(seed), [], []
    for _ in range(23):
        class_ids = rng.integers(2, size=3)
        samples.append(sample([A, B, C], class_ids))
        near = rng.integers(3, size=8)
        boxes = np.array([A, B, C])[near] + rng.uniform(-2.5, 2.5, (8, 4))
        results.append(detections(*np.column_stack((boxes, rng.random(8), class_ids[near] ^ (rng.random(8) < 0.2)))))
        results[-1] = detections(
            *sorted(((*d.box, d.score, d.name == "dog") for d in results[-1]), key=lambda row: -row[4])
        )
    dataset = Dataset(("cat", "dog"), samples)
    for eleven, recalls, tolerance in ((True, np.arange(11) / 10, 1e-6), (False, np.linspace(0, 1, 20001), 0.02)):
        reference = coco_ap(dataset, results, iouThrs=np.array([0.5]), recThrs=recalls)
        assert voc_ap(dataset, results, eleven).ap == pytest.approx(reference.ap, abs=tolerance)


def test_each_kind_of_error():
    far = [(0, y, 10, y + 10) for y in (20, 40, 60)]
    dataset = Dataset(("cat", "dog", "sofa"), [sample([A, B, *far, C, NOWHERE], [0, 0, 0, 0, 0, 1, 2])])
    found = ranked([A, (20, 0, 30, 3), C, NOWHERE, (90, 90, 99, 99), far[0]])  # the sixth is beyond the best five
    assert error_types(dataset, found) == dict.fromkeys(
        ("correct", "localisation", "similar", "other", "background"), 20
    )


def test_the_default_threshold_is_just_above_the_false_alarms():
    found = detections((*A, 0.9, 0), (*B, 0.42, 0), (*NOWHERE, 0.33, 0))
    assert best_conf(Dataset(("cat",), [sample([A, B], [0, 0])]), [found]) == 0.35


def test_precision_and_recall_count_only_what_passes_the_threshold():
    dataset = Dataset(("cat", "dog", "sofa"), [sample([A, B, C], [0, 0, 0], difficult=(False, False, True))])
    found = detections((*A, 0.9, 0), (*C, 0.8, 0), (*A, 0.7, 0), (*NOWHERE, 0.6, 1), (*B, 0.1, 0))
    counts = at_threshold(dataset, [found], 0.2)
    assert counts == {"cat": (1, 1, 2), "dog": (0, 1, 0)}
    assert [(count.precision, count.recall) for count in counts.values()] == [(0.5, 0.5), (0, None)]
    assert at_threshold(dataset, [found], 0.95)["cat"].precision is None


def test_the_confusion_matrix_tells_wrong_names_from_misses_and_inventions():
    dataset = Dataset(("cat", "dog"), [sample([A, B, (40, 0, 60, 20)], [0, 0, 1])])
    found = detections((*A, 0.9, 0), (*B, 0.8, 1), (*A, 0.7, 0), (*NOWHERE, 0.6, 1), (40, 0, 60, 20, 0.1, 1))
    missed, false, confusion = find_mistakes(dataset, [found], 0.2)
    assert confusion.tolist() == [[1, 1, 0], [0, 0, 1], [1, 1, 0]]
    assert [(mistake.name, mistake.weight) for mistake in missed] == [("dog", 0.04), ("cat", pytest.approx(0.01))]
    assert [mistake.name for mistake in false] == ["dog", "cat", "dog"]


@pytest.mark.parametrize("seed", range(5))
def test_the_confusion_matrix_agrees_with_precision_and_recall(seed):
    rng = np.random.default_rng(seed)
    places = np.array([A, (1, 0, 11, 10), B, C])
    samples = [sample(places, rng.integers(2, size=4), rng.random(4) < 0.2) for _ in range(20)]
    rows = [(places[rng.integers(4, size=6)], np.sort(rng.random(6))[::-1], rng.integers(2, size=6)) for _ in samples]
    dataset, results = Dataset(("cat", "dog"), samples), [detections(*np.column_stack(row)) for row in rows]
    missed, false, confusion = find_mistakes(dataset, results, 0.3)
    counts = np.array([*at_threshold(dataset, results, 0.3).values()])
    assert confusion.diagonal()[:2].tolist() == counts[:, 0].tolist()
    assert confusion.sum(0)[:2].tolist() == counts[:, :2].sum(1).tolist()
    assert confusion.sum(1)[:2].tolist() == counts[:, 2].tolist()
    assert (len(missed), len(false)) == (counts[:, 2].sum() - counts[:, 0].sum(), counts[:, 1].sum())


def test_eval_saves_its_mistakes_and_replaces_nothing(yolo, tmp_path):
    """The sample's astronaut is labelled as something else, and nobody has labelled cats."""
    with closing(open_source(SAMPLE_CLIP)) as source:
        picture = next(iter(source)).rgb()
    (data := tmp_path / "data").mkdir()
    write_picture(data / "a.jpg", picture)
    (data / "a.txt").write_text("0 0.9 0.1 0.1 0.1\n1 0.9 0.9 0.1 0.1\n")
    (data / "classes.txt").write_text("person\n=$x_{$/..\n")
    command = ("eval", data, "--fast", "--split", "all", "--no-save", "--mistakes", "wrong")

    report = json.loads(yolo(*command, "--json").out)
    assert report["counts"] == {
        "person": {"true": 0, "false": 1, "objects": 1},
        "=$x_{$/..": {"true": 0, "false": 0, "objects": 1},
    }
    assert (report["conf"], report["precision"], report["recall"]) == (0.2, 0, 0)
    names = sorted(path.name for path in (tmp_path / "wrong").iterdir())
    assert [name[:9] for name in names] == ["confusion", "confusion", "false-01-", "missed-01"]
    assert read_picture(tmp_path / "wrong/false-01-person-a.jpg").shape[1] > 2 * 640
    assert (tmp_path / "wrong/confusion.csv").read_text().splitlines()[1:] == [
        "person,0,0,1",
        "'=$x_{$/..,0,0,1",
        "(background),1,0,0",
    ]
    yolo(*command).refused("holds files already")
