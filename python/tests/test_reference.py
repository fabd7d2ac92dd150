"""docs/python-reference.md is made from the package."""

import inspect

import python_reference

import poppack


def test_the_page_is_up_to_date():
    advice = "run tools/python_reference.py"
    assert python_reference.PAGE.read_text() == python_reference.page(), advice


def test_every_public_name_has_a_docstring():
    assert [entry.name for entry in python_reference.entries() if not entry.docstring] == []


def test_no_class_or_function_is_left_out():
    found = {entry.name for entry in python_reference.entries() if entry.module == "poppack"}
    public = [getattr(poppack, name) for name in poppack.__all__]
    assert {
        one.__name__ for one in public if inspect.isclass(one) or inspect.isfunction(one)
    } <= found
    assert {"Reader.find", "Section.size", "Writer.append"} <= found


def test_each_option_is_documented():
    for options in poppack.SaveOptions, poppack.LoadOptions, poppack.Fields:
        assert [
            name for name in options.__annotations__ if f"`{name}`" not in options.__doc__
        ] == []
