"""Parses a build's C++ sources with conda-forge's GCC 15, whose headers include fewer others.

Usage: newer_gcc.py BUILD. It leaves out the tests, which users need not compile.
It needs micromamba, which installs the compiler under BUILD.
"""

import json
import os
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path


def main() -> int:
    build = Path(sys.argv[1]).resolve()
    prefix = build / "gcc"
    if not prefix.exists():
        install = ["micromamba", "create", "--yes", "--quiet", "--channel", "conda-forge"]
        subprocess.run([*install, "--prefix", prefix, "gxx_impl_linux-64=15"], check=True)
    compiler = str(prefix / "bin/x86_64-conda-linux-gnu-g++")
    libraries = ["-idirafter/usr/include", "-idirafter/usr/include/x86_64-linux-gnu"]

    def parse(command: str) -> int:
        arguments = [compiler, *shlex.split(command)[1:], *libraries, "-fsyntax-only"]
        return subprocess.run(arguments, cwd=build, check=False).returncode

    tests = Path(__file__).resolve().parents[1] / "tests"
    entries = json.loads((build / "compile_commands.json").read_text())
    commands = {
        entry["file"]: entry["command"]
        for entry in entries
        if entry["file"].endswith(".cpp")
        and "-x cu" not in entry["command"]
        and not Path(entry["file"]).is_relative_to(tests)
    }
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        failures = sum(code != 0 for code in pool.map(parse, commands.values()))
    print(f"GCC 15: {failures} of {len(commands)} files failed")
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
