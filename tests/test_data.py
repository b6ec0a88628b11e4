"""Samples as people save them."""

import gzip
import struct

import numpy as np
import pytest

from tinsmith import TinsmithError
from tinsmith.data import Dataset, Feed, Preprocessing, read_dataset
from tinsmith.data.feed import parse_numbers, spell_numbers
from tinsmith.graph import Tensor
from tinsmith.numerics import FLOAT32, Affine

IMAGES = np.random.default_rng(0).integers(0, 256, (6, 4, 5, 3), np.uint8)
CLASSES = np.array([0, 2, 1, 1, 0, 2])


def _fed(values, shape, format=FLOAT32, **steps):
    feed = Feed(Dataset("d.npz", (values,)), [Tensor("x", shape, format)], Preprocessing(**steps))
    return feed.runs(np.arange(len(feed)))[0]


@pytest.mark.parametrize(
    "arrays",
    [
        {"x": IMAGES, "y": CLASSES},
        {"X": IMAGES, "Y": CLASSES.astype(np.float64)},
        {"x": np.asfortranarray(IMAGES), "y": CLASSES[:, None], "notes": np.arange(3)},
        {"x": IMAGES.astype(">i4"), "y": np.eye(3)[CLASSES]},
    ],
)
def test_an_npz_in_any_usual_form_gives_the_same_samples(arrays, tmp_path):
    np.savez(tmp_path / "d.npz", **arrays)
    dataset = read_dataset(tmp_path / "d.npz")
    assert np.array_equal(dataset.inputs[0], IMAGES) and np.array_equal(dataset.classes, CLASSES)


@pytest.mark.parametrize(
    ("arrays", "says"),
    [
        ({"x_train": IMAGES, "x_test": IMAGES}, "x_train, x_test, but no array `x`"),
        ({"x": IMAGES, "y": CLASSES[:4]}, "6 samples, but its labels are 4"),
        ({"x": np.array([[1.0], [np.nan]])}, "Sample 1 .* NaN"),
        ({"x": np.array([{}], object)}, "plain numbers"),
        ({"x": np.zeros((0, 4))}, "not an array of samples"),
    ],
)
def test_an_unusable_npz_names_the_cause(arrays, says, tmp_path):
    np.savez(tmp_path / "d.npz", **arrays)
    with pytest.raises(TinsmithError, match=says):
        read_dataset(tmp_path / "d.npz")


@pytest.mark.parametrize("suffix", ["", ".gz"])
def test_idx_images_find_their_labels(suffix, tmp_path):
    pack = gzip.compress if suffix else bytes
    images = tmp_path / f"a-images.idx3-ubyte{suffix}"
    images.write_bytes(pack(struct.pack(">4I", 0x803, 6, 4, 15) + IMAGES.tobytes()))
    assert read_dataset(images).classes is None
    (tmp_path / "a-labels.idx1-ubyte").write_bytes(struct.pack(">2I6B", 0x801, 6, *CLASSES))
    assert read_dataset(images).classes.tolist() == CLASSES.tolist()
    images.write_bytes(pack(struct.pack(">4I", 0x803, 1 << 30, 28, 28)))
    with pytest.raises(TinsmithError, match="limit"):
        read_dataset(images)


def test_images_meet_a_channels_first_model_with_a_mean_by_channel():
    expected = ((IMAGES - np.float32([1, 2, 3])) * 0.5).transpose(0, 3, 1, 2)[:, None]
    assert np.array_equal(_fed(IMAGES, (1, 3, 4, 5), mean=(1, 2, 3), scale=(0.5,)), expected)


@pytest.mark.parametrize("shape", [(1, 20), (1, 1, 4, 5), (1, 4, 5, 1), (20,)])
def test_grey_images_meet_any_input_of_their_size(shape):
    assert np.array_equal(_fed(IMAGES[..., 0], shape), IMAGES[..., 0].reshape(6, *shape))


def test_a_sample_of_another_size_is_refused():
    with pytest.raises(TinsmithError, match=r"6×4×5×3.*samples of 5×4×3"):
        _fed(IMAGES, (1, 5, 4, 3))


def test_an_int8_input_takes_stored_values_or_real_ones():
    shape, unit = (1, 4, 5, 3), Affine((1 / 255,), -128)
    stored = (IMAGES.astype(int) - 128).astype(np.int8)
    for fed in (
        _fed(stored, shape, unit),
        _fed(IMAGES, shape, unit, mean=(128,)),
        _fed(IMAGES, shape, unit, scale=(1 / 255,)),
    ):
        assert np.array_equal(fed[:, 0], stored)
    with pytest.raises(TinsmithError, match="covers 0 to 1"):
        _fed(IMAGES, shape, unit)


@pytest.mark.parametrize(
    ("text", "numbers"),
    [
        ("1/255", (1 / 255,)),
        (" 1 / 4 ", (0.25,)),
        ("1e-3", (0.001,)),
        ("[1, 2.5;3]", (1, 2.5, 3)),
        ("1,2,3", (1, 2, 3)),
    ],
)
def test_numbers_are_read_as_typed_and_survive_being_shown(text, numbers):
    assert parse_numbers(text) == numbers == parse_numbers(spell_numbers(numbers))


@pytest.mark.parametrize(
    ("text", "says"), [("127,5", "one number or two"), ("1/0", "not a"), ("", "not a")]
)
def test_an_unclear_number_is_refused(text, says):
    with pytest.raises(TinsmithError, match=says):
        parse_numbers(text)
