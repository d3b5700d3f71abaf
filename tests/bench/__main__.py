"""Runs benchmarks: the modules of this folder that have a `main`."""

import importlib
import sys
from pathlib import Path


def main(arguments: list[str]) -> int:
    modules = {path.stem: importlib.import_module(f"tests.bench.{path.stem}")
               for path in sorted(Path(__file__).parent.glob("[a-z]*.py"))}
    benchmarks = {name: module for name, module in modules.items() if hasattr(module, "main")}
    name = arguments[0] if arguments else "record"
    if name == "all":
        for benchmark in benchmarks.values():
            benchmark.main([])
    elif name in benchmarks:
        benchmarks[name].main(arguments[1:])
    else:
        print("Usage: ./dev bench [NAME [ARGUMENTS] | all]\n\nNAME is record, or another of these:")
        for name, benchmark in benchmarks.items():
            print(f"  {name:10} {(benchmark.__doc__ or '').partition(chr(10))[0]}")
        return 0 if arguments[0] in ("-h", "--help") else 2
    return 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
