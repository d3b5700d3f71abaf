"""generate.py TEMPLATE OUTPUT [PROGRAM]: puts PROGRAM's --help in the place of its MARK.

So a page cannot fall behind its program. Without PROGRAM, for a build that cannot run what it
makes, the page refers to --help.
"""

import re
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

MARK = r'.\" OPTIONS'
OPTION = re.compile(r" +((?:-\w, )?--[\w-]+)(?: (\S+))? +(\S.*)")
CONTINUATION = re.compile(r"\n {27}")
COMMAND = re.compile(r"  ([a-z][a-z-]*)  +\S")


def escape(text: str) -> str:
    return r"\&" + text.replace("\\", r"\e").replace("-", r"\-").replace("'", r"\(aq")


def help_of(*command: str) -> list[str]:
    done = subprocess.run([*command, "--help-all"], check=True, capture_output=True, text=True)
    return CONTINUATION.sub(" ", done.stdout).strip().split("\n\n")


def render(paragraph: str) -> Iterator[str]:
    """One paragraph of a --help: a table of options, other preformatted lines, or prose."""
    lines = paragraph.splitlines()
    yield ".PP"
    if lines[0].endswith(":"):
        yield f".B {escape(lines.pop(0))}"
    options = [OPTION.fullmatch(line) for line in lines]
    if all(options):
        for option in filter(None, options):
            value = rf" \fI{escape(option[2])}\fP" if option[2] else ""
            yield from (".TP", rf"\fB{escape(option[1])}\fP{value}", escape(option[3]))
    elif paragraph.startswith("Usage:") or any(line.startswith(" ") for line in lines):
        yield from (".nf", *map(escape, lines), ".fi")
    else:
        yield from map(escape, lines)


def reference(program: str) -> Iterator[str]:
    paragraphs = help_of(program)
    commands = [found[1] for paragraph in paragraphs if not paragraph.startswith("Example")
                for line in paragraph.splitlines() if (found := COMMAND.match(line))]
    if not commands:
        yield ".SH OPTIONS"
        for paragraph in paragraphs[2:]:
            yield from render(paragraph.removeprefix("Options:\n"))
        return
    yield ".SH COMMANDS"
    for command in commands:
        yield f".SS gavial {command}"
        for paragraph in help_of(program, command):
            yield from render(paragraph)


def main(template: str, output: str, program: str | None = None) -> None:
    lines = list(reference(str(Path(program).resolve()))) if program else [
        ".SH OPTIONS", rf".B {Path(output).stem} \-\-help", "lists them."]
    Path(output).write_text(Path(template).read_text().replace(MARK, "\n".join(lines)))


if __name__ == "__main__":
    main(*sys.argv[1:])
