"""A patch copies each container once, and must still change nothing that it was given."""

from jobledger.core.manifest.patch import Operation, apply


def test_neither_the_tree_nor_an_added_value_nor_an_alias_is_changed() -> None:
    shared, added = {"n": 0}, {"n": 0}
    tree = {"a": shared, "b": shared}
    edits = [Operation("replace", ("a", "n"), 1), Operation("add", ("a", "m"), 2), Operation("add", ("c",), added)]
    result = apply(tree, [*edits, Operation("replace", ("c", "n"), 3)])
    assert result == {"a": {"n": 1, "m": 2}, "b": {"n": 0}, "c": {"n": 3}}
    assert (tree, added) == ({"a": {"n": 0}, "b": {"n": 0}}, {"n": 0})
