from grader.judge.cache import Cache


def test_any_damage_to_a_cached_value_is_noticed(tmp_path):
    Cache(tmp_path).put("slot", "version", b"\1" * 40)
    content = (tmp_path / "slot").read_bytes()
    assert Cache(tmp_path).find("slot", "version", bytes) == b"\1" * 40
    for at in range(len(content)):
        (tmp_path / "slot").write_bytes(content[:at] + b"\xff" + content[at + 1 :])
        assert Cache(tmp_path).get("slot", "version", bytes, lambda: b"anew") == b"anew"
