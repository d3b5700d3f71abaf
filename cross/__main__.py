"""./dev cross: build gaviald for a board."""

import argparse
import sys

from cross.daemon import FLAVOURS, build_daemon
from cross.host import Failure
from cross.packages import build_packages
from cross.targets import TARGETS


def main() -> int:
    parser = argparse.ArgumentParser(prog="./dev cross",
                                     description="Builds for a board, and prints what it made.")
    parser.add_argument("arch", choices=TARGETS)
    parser.add_argument("what", choices=[*FLAVOURS, "deb"], nargs="?", default="static",
                        help="static (the default) runs on any board; glibc needs Debian 12's "
                             "libraries; bare is glibc with nothing optional; deb makes packages")
    args = parser.parse_args()
    try:
        if args.what == "deb":
            print(*sorted(build_packages(TARGETS[args.arch]).glob("*.deb")), sep="\n")
        else:
            print(build_daemon(TARGETS[args.arch], args.what))
    except Failure as failure:
        print(f"./dev cross: {failure}", file=sys.stderr)
        return 3
    return 0


if __name__ == "__main__":
    sys.exit(main())
