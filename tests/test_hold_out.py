import hashlib
from functools import partial
from pathlib import Path

from hypothesis import given
from hypothesis import strategies as st

from yolocli.data.formats.listing import Entry, Label, Labels
from yolocli.data.frame_names import frame_stem, moment_of
from yolocli.data.hold_out import split_additions, split_off


def frames(video, times, shows=lambda time: "car"):
    def entry(time):
        objects = [Label(name, (0, 0, 9, 9)) for name in filter(None, [shows(time)])]
        return Entry(Path(frame_stem("v", f"{video:08x}", time) + ".jpg"), None, partial(Labels, objects))

    return list(map(entry, times))


def moments(entries):
    return sorted((int(video, 16), time) for video, time in (moment_of(entry.picture) for entry in entries))


def test_ordinary_pictures_are_held_out_by_the_hash_of_their_names():
    """Released checkpoints and the bundled models were validated on these, and trained in this order."""
    for total, count in ((5, 1), (59, 5), (5011, 250)):
        entries = [Entry(Path(f"{number:06}.jpg"), None) for number in range(total)]
        ranked = sorted(entries, key=lambda entry: hashlib.sha256(entry.picture.stem.encode()).digest())
        assert split_off(entries) == (ranked[count:], ranked[:count])


def test_one_of_several_videos_is_held_out_whole_but_never_an_empty_one_or_a_class_s_only_one():
    entries = frames(1, range(20), lambda time: None) + frames(2, range(20), lambda time: "dog") + frames(3, range(99))
    assert moments(split_off(entries + frames(4, range(40)))[1]) == [(4, time) for time in range(40)]
    assert {video for video, _ in moments(split_off(entries)[1])} == {1, 2, 3}


def test_a_stretch_shows_objects_and_the_frames_beside_it_are_left_out():
    train, val = split_off(frames(1, [n / 2 for n in range(100)], lambda time: "car" * (10 <= time < 20)))
    assert moments(val) == [(1, n / 2) for n in range(38, 48)]
    assert moments(train) == [(1, n / 2) for n in (*range(37), *range(49, 100))]


def test_numbered_frames_are_a_video_for_each_folder():
    entries = [Entry(Path(folder, f"frame_{n:06}.PNG"), None) for folder in "abc" for n in range(30)]
    val = split_off(entries)[1]
    assert (len(val), len({entry.picture.parent for entry in val})) == (30, 1)


def test_new_frames_go_where_their_video_s_earlier_ones_are():
    earlier = {"train": frames(1, [0, 10]), "val": frames(1, [20, 30]) + frames(2, [0])}
    parts = split_additions(frames(1, [5, 15, 25, 40]) + frames(2, [50]), earlier)
    assert moments(parts["train"]) == [(1, 5), (1, 40)]
    assert moments(parts["val"]) == [(1, 25), (2, 50)]


@given(st.lists(st.lists(st.sampled_from([None, "car", "dog"]), min_size=1, max_size=40), min_size=1, max_size=6))
def test_a_video_s_validation_frames_are_in_a_row_in_whatever_order_they_are_listed(videos):
    entries = [entry for n, shown in enumerate(videos) for entry in frames(n, range(len(shown)), shown.__getitem__)]
    train, val = map(moments, split_off(entries))
    assert sorted(train + val) == moments(entries)
    assert 1 <= len(val) <= max(len(entries) / 3, 1)
    assert moments(split_off(entries[::-1])[1]) == val
    for number in range(len(videos)):
        held = [time for video, time in val if video == number]
        assert not held or held[-1] - held[0] == len(held) - 1
