"""Which commands the help lists."""

import re

import pytest

from BrainTumorSegLib.cli import main


def help_of(capsys, *command):
    with pytest.raises(SystemExit, match="0"):
        main([*command, "--help"])
    return capsys.readouterr().out


@pytest.mark.parametrize("command", ["template", "corrector"])
def test_a_tool_that_rebuilds_our_models_is_not_listed_but_has_its_own_help(command, capsys):
    listed = re.findall(r"^ {4}(\S+)", help_of(capsys), re.M)
    assert {"segment", "train", "demo"} <= set(listed)
    assert command not in listed
    assert f"\n  braintumorseg {command} cases/ -o" in help_of(capsys, command)
