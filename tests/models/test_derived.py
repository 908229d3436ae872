import numpy as np
import pytest

from stentor.models.io import derived


@pytest.fixture
def source(tmp_path, monkeypatch):
    monkeypatch.setattr(derived, "user_cache_path", lambda *_, **__: tmp_path / "cache")
    (tmp_path / "source").write_bytes(bytes(range(200)))
    return tmp_path / "source"


def was_derived(source):
    calls = []

    def derive():
        calls.append(source)
        return {"bytes": np.fromfile(source, np.uint8)}

    tensors = derived.cached("test", source, derive)
    assert {name: tensor.tobytes() for name, tensor in tensors.items()} == {"bytes": source.read_bytes()}
    return bool(calls)


def test_tensors_are_derived_once_for_each_version_of_the_source(source):
    assert [was_derived(source), was_derived(source)] == [True, False]
    source.write_bytes(b"other")
    assert [was_derived(source), was_derived(source)] == [True, False]
    source.unlink()
    with pytest.raises(FileNotFoundError):
        was_derived(source)


@pytest.mark.parametrize("damage", [lambda data: data[:-30], lambda data: data.replace(bytes([7, 8, 9]), bytes(3))])
def test_a_damaged_copy_is_replaced(source, damage):
    was_derived(source)
    (copy,) = (source.parent / "cache").iterdir()
    copy.write_bytes(damage(copy.read_bytes()))
    assert [was_derived(source), was_derived(source)] == [True, False]


def test_nowhere_to_write_costs_only_time(source):
    (source.parent / "cache").touch()
    assert [was_derived(source), was_derived(source)] == [True, True]
