"""Checks that includes run one way between the layers (docs/architecture.md).

Usage: layers.py FILES, from the repository's root.
"""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

LAYERS: dict[str, str] = {
    "src/core": "array_view cell device error fields interaction_arrays direct_job interrupt_hook",
    "kernels": "number vectors elementary dual pairs direct_tile direct_warp",
    "src/direct": "direct direct_cpu formula kernel",
    "src/physics": "functor",
    "src/operators": "operators",
    "src/tree": "centres interactions octree views",
    "src/lattice": "",
    "src/m2l": "m2l",
    "src/distributed": "agreement distributed_plan mpi_types ranks",
    "src/fmm": "direct_sum fmm stages farfold",
    "src/mpi": "mpi mpi_ranks",
}
"""Each folder, lowest first, with its headers in include/farfold. A layer uses only lower ones."""

OUTSIDE = ("bench", "bindings", "examples")
"""These use only include/."""

INCLUDE = re.compile(r'^\s*#\s*include\s*["<]([^">]+)[">]', re.MULTILINE)


def layer_of(path: Path) -> int | None:
    for height, (folder, headers) in enumerate(LAYERS.items()):
        public = path.is_relative_to("include") and path.stem in headers.split()
        if public or path.is_relative_to(folder):
            return height
    return None


def included(path: Path) -> Iterator[Path]:
    for name in INCLUDE.findall(path.read_text()):
        roots = (path.parent, Path(path.parts[0]), Path("include"), Path("src"), Path("kernels"))
        found = next((root / name for root in roots if (root / name).is_file()), None)
        if found is not None:
            yield found.resolve().relative_to(Path.cwd())


def faults(path: Path) -> Iterator[str]:
    own = layer_of(path)
    outside = path.parts[0] in OUTSIDE
    if own is None and not outside:
        yield f"{path} is in no layer"
        return
    for header in included(path):
        if header.parts[0] in ("src", "kernels") and (outside or path.parts[0] == "include"):
            yield f"{path} includes {header}, which is not public"
        elif own is not None and (layer_of(header) or 0) > own:
            yield f"{path} includes {header}, of a higher layer"


def main() -> int:
    found = [fault for name in sys.argv[1:] for fault in faults(Path(name))]
    for fault in found:
        print(fault, file=sys.stderr)
    return 1 if found else 0


if __name__ == "__main__":
    sys.exit(main())
