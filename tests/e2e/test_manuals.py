"""The manual pages and the completion, against the programs' own --help."""

import os
import re

import pytest

from tests.support.programs import BUILD, GAVIAL, GAVIALD, TOP, gavial, run

pytestmark = pytest.mark.unsanitized


def commands():
    listing = gavial("--help").stdout.split("Commands:\n")[1].split("\n\n")[0]
    return [line.split()[0] for line in listing.splitlines()]


def options(*command):
    return set(re.findall(r"^  (?:-., |    )(--\S+)", run(*command, "--help").stdout, re.MULTILINE))


def page(name):
    done = run("man", "--warnings", "-l", BUILD / "man" / name,
               env={**os.environ, "MANWIDTH": "200", "LC_ALL": "C"})
    assert not done.stderr
    return done.stdout


def entries(text):
    return set(re.findall(r"^ {7}(?:-., )?(--[\w-]+)", text, re.MULTILINE))


def complete(*words):
    script = '''. "$1"; shift; COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1))
                _gavial "$1" "${COMP_WORDS[-1]}" "${COMP_WORDS[-2]}"; echo "${COMPREPLY[@]}"'''
    return set(run("bash", "-c", script, "bash", TOP / "completion/gavial.bash",
                   *words).stdout.split())


def test_the_daemons_page_has_every_option():
    assert "--listen" in options(GAVIALD) <= entries(page("gaviald.8"))


def test_the_tools_page_has_every_command_with_its_options():
    sections = dict(re.findall(r"^   gavial (\S+)\n(.*?)(?=^ {0,3}\S)", page("gavial.1"),
                               re.MULTILINE | re.DOTALL))
    assert list(sections) == commands()
    for command, text in sections.items():
        assert options(GAVIAL, command) <= entries(text), command


def test_completion_offers_every_command_and_option():
    assert complete(GAVIAL, "") == {*commands(), "--help", "--version"}
    assert complete(GAVIAL, "reco") == {"record"}
    assert complete(GAVIALD, "--") == options(GAVIALD) | {"--help"}
    for command in commands():
        assert complete(GAVIAL, command, "--") == options(GAVIAL, command) | {"--help"}


def test_completion_leaves_file_names_to_bash_and_knows_commands():
    assert not complete(GAVIAL, "record", "local", "-o", "")
    assert "sleep" in complete(GAVIAL, "record", "local", "--", "slee")
