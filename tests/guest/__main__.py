"""./dev guest: boot a guest with this checkout's daemon, and run a command or a shell in it."""

import argparse
import contextlib
import dataclasses
import shlex
import subprocess
import sys

from cross.daemon import FLAVOURS
from cross.host import Failure
from tests.guest.daemon import built, serve
from tests.guest.machine import Guest
from tests.guest.spec import BOARDS, KERNELS, usual


def parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="./dev guest", description="Boots a guest in which this checkout's gaviald listens.",
        epilog="Options come before ARCH. The exit status is the command's.")
    parser.add_argument("--kernel", choices=KERNELS, default="6.1", help="default: %(default)s")
    parser.add_argument("--systemd", action=argparse.BooleanOptionalAction,
                        help="boot systemd and udevd; the default on arm64")
    parser.add_argument("--build", choices=FLAVOURS, default="glibc",
                        help="how gaviald is built; default: %(default)s")
    parser.add_argument("--package", action="append", default=[], metavar="NAME",
                        help="unpack this Debian package too, such as linux-perf")
    parser.add_argument("--icount", action="store_true",
                        help="give it two CPUs, and a clock that counts instructions")
    parser.add_argument("--host", action="store_true",
                        help="run COMMAND on this machine, with the guest's address in $TARGET")
    parser.add_argument("arch", choices=BOARDS, metavar="ARCH", help=", ".join(BOARDS))
    parser.add_argument("command", nargs=argparse.REMAINDER, metavar="COMMAND",
                        help="a program with its arguments, or one shell line; default: a shell")
    return parser.parse_args()


def main() -> int:
    args = parse()
    spec = dataclasses.replace(usual(args.arch, args.kernel), packages=tuple(args.package),
                               icount=args.icount)
    if args.systemd is not None:
        spec = dataclasses.replace(spec, systemd=args.systemd)
    words = args.command[1:] if args.command[:1] == ["--"] else args.command
    command = words[0] if len(words) == 1 else shlex.join(words)

    print(f"Building gaviald for {spec.arch}, and booting Linux {spec.kernel}", file=sys.stderr)
    program = "/usr/local/bin/gaviald"
    with Guest(spec, {program: built(spec.arch, args.build)}) as guest, \
            serve(guest, program) as daemon:
        print(f"The guest's gaviald listens. From this machine:\n"
              f"    build/gavial record {daemon.target} -d 5s -o guest.gav", file=sys.stderr)
        if args.host:
            return subprocess.call(command or "${SHELL:-sh}", shell=True,
                                   env={**guest.environment, "TARGET": daemon.target})
        return subprocess.call(guest.ssh(command or "exec busybox sh",
                                         terminal=not command and sys.stdin.isatty()))


if __name__ == "__main__":
    with contextlib.suppress(KeyboardInterrupt):
        try:
            sys.exit(main())
        except Failure as failure:
            print(f"./dev guest: {failure}", file=sys.stderr)
            sys.exit(3)
    sys.exit(130)
