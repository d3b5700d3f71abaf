"""The manual pages and the completion, against the programs' own --help."""

import os
import re

import pytest

from tests.support.programs import BUILD, GAVIAL, GAVIALD, TOP, gavial, run

pytestmark = pytest.mark.unsanitized


def commands():
    listing = gavial("--help").stdout.split("Commands:\n")[1].split("\n\n")[0]
    found = [line.split()[0] for line in listing.splitlines()]
    assert "record" in found
    return found


def options(*command):
    text = run(*command, "--help-all").stdout
    found = set(re.findall(r"^  (?:-., |    )(--\S+)", text, re.MULTILINE))
    assert found or command == (GAVIAL,), text
    return found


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


def test_each_help_fits_a_screen_and_ends_in_examples():
    for program in [GAVIALD], [GAVIAL], *([GAVIAL, command] for command in commands()):
        text = run(*program, "--help").stdout
        assert text.count("\n") <= 40 and max(map(len, text.splitlines())) <= 80, text
        assert text.rpartition("\n\n")[2].startswith("Examples:\n"), text
        more = re.search(r"^--help-all lists (\d+) more", text, re.MULTILINE)
        assert len(re.findall(r"^  (?:-., |    )--", text, re.MULTILINE)) == len(
            options(*program)) - int(more[1] if more else 0)


def test_a_letter_means_one_option_everywhere():
    meanings = {}
    for program in [GAVIALD], *([GAVIAL, command] for command in commands()):
        for letter, name in re.findall(r"^  -(.), (\S+)", run(*program, "--help-all").stdout,
                                       re.MULTILINE):
            meanings.setdefault(letter, set()).add(name)
    assert meanings["o"] == {"--output"}
    assert {letter: names for letter, names in meanings.items() if len(names) > 1} == {}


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
