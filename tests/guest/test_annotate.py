"""The instructions of arm64, ARM and Thumb, on this host."""

import re

import pytest

from tests.guest.daemon import install
from tests.guest.fixtures import arm64, armhf  # noqa: F401
from tests.support.probed import C_FLAGS, SOURCES
from tests.support.programs import gavial_json, run


@pytest.mark.full
@pytest.mark.parametrize("arch, flag", [("arm64", "-O2"), ("armhf", "-marm"), ("armhf", "-mthumb")])
def test_instructions_are_those_of_objdump(arch, flag, request, tmp_path):
    guest = request.getfixturevalue(arch)
    program = guest.compile(SOURCES / "calls.c", [*C_FLAGS, flag])
    guest.run(f"{install(guest)} -o /tmp/hot.gav --command-only -- calls hot 30000000")
    gav = guest.get("/tmp/hot.gav", tmp_path / "hot.gav")
    guest.run("rm /tmp/hot.gav")
    result = gavial_json("annotate", gav, "hot", "--debug-dir", program)
    ours = {one["address"]: one for one in result["instructions"]}
    listing = run(guest.spec.target.tool("objdump"), "--disassemble=hot", "--no-show-raw-insn",
                  program).stdout
    theirs = re.findall(r"^ +(\w+):\t([a-z]+)(.*)", listing, re.MULTILINE)
    assert len(theirs) > 8 and result["samples"] == sum(one["samples"] for one in ours.values()) > 0
    for address, mnemonic, operands in theirs:
        text = ours[f"0x{address}"]["text"]
        assert text[0] == mnemonic[0] and ("<tiny>" in text) == ("<tiny>" in operands)
