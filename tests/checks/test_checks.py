from atlas.checks import Caveat
from atlas.results import Warned


def test_the_gravest_comes_first_and_keeps_its_name_in_a_file():
    found = [Caveat("a", "x", "note"), "b", Caveat("c", "y", "grave"), Caveat("d", "z", "grave")]
    stored = Warned(**Warned.of(found)).as_dict()
    assert stored["warnings"] == ["c", "d", "b", "a"]
    assert stored["checks"][0] == {"name": "y", "gravity": "grave"}
    assert [one.check for one in Warned(**stored).caveats] == ["y", "z", "", "x"]
    assert [one.gravity for one in Warned(warnings=["a"]).caveats] == ["caution"]
