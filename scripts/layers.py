"""Checks that includes run one way between the layers (docs/architecture.md), and that no two
headers define the same type.

Usage: layers.py FILES, from the repository's root.
"""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

LAYERS: dict[str, str] = {
    "src/core": "array_view cell device error fields interaction_arrays interrupt_hook options "
    "period progress",
    "kernels": "",
    "src/formula": "formula kernel",
    "src/physics": "functor",
    "src/operators": "operators",
    "src/tree": "centres interactions octree views",
    "src/lattice": "",
    "src/m2l": "error_floor m2l",
    "src/fmm/arrays": "fmm fmm3d",
    "src/fmm/near": "",
    "src/fmm/geometry": "",
    "src/fmm/sums": "direct_sum",
    "src/fmm/pairs": "",
    "src/fmm/waves": "",
    "src/fmm/far": "stages",
    "src/fmm/seam": "",
    "src/fmm/images": "",
    "src/fmm/product": "",
    "src/fmm/virial": "",
    "src/fmm/check": "",
    "src/fmm/batch": "",
    "src/fmm": "evaluate",
    "src/distributed": "agreement distributed_plan farfold mpi_types ranks",
    "src/mpi": "mpi",
}
"""Each folder, lowest first, with its headers in include/farfold. A layer uses only lower ones."""

OUTSIDE = ("bench", "bindings", "examples")
"""These use only include/."""

ROOTS = (Path("include"), Path("kernels/include"), Path("src"), Path("kernels"))
INCLUDE = re.compile(r'^\s*#\s*include\s*["<]([^">]+)[">]', re.MULTILINE)
TYPE = re.compile(r"^(?:struct|class) (?:alignas\(.*?\) )?(\w+)(?: final)? (?:\{|: )", re.MULTILINE)


def layer_of(path: Path) -> int | None:
    for height, (folder, headers) in enumerate(LAYERS.items()):
        public = path.is_relative_to("include") and path.stem in headers.split()
        if public or path.is_relative_to(folder):
            return height
    return None


def included(path: Path) -> Iterator[Path]:
    for name in INCLUDE.findall(path.read_text()):
        roots = (path.parent, Path(path.parts[0]), *ROOTS)
        found = next((root / name for root in roots if (root / name).is_file()), None)
        if found is not None:
            yield found.resolve().relative_to(Path.cwd())


def is_installed(path: Path) -> bool:
    return "include" in path.parts


def faults(path: Path) -> Iterator[str]:
    own = layer_of(path)
    outside = path.parts[0] in OUTSIDE
    if own is None and not outside:
        yield f"{path} is in no layer"
        return
    for header in included(path):
        private = header.parts[0] in ("src", "kernels") and not is_installed(header)
        if private and (outside or is_installed(path)):
            yield f"{path} includes {header}, which is not public"
        elif own is not None and (layer_of(header) or 0) > own:
            yield f"{path} includes {header}, of a higher layer"


def clashes(paths: list[Path]) -> Iterator[str]:
    """The linker would silently keep one of two types' functions and GPU kernels."""
    seen: dict[str, Path] = {}
    for path in paths:
        text = path.read_text()
        if path.suffix == ".hpp" and "\nnamespace farfold::detail {" in text:
            for name in TYPE.findall(text):
                if seen.setdefault(name, path) != path:
                    yield f"{path} and {seen[name]} both define {name}"


def main() -> int:
    paths = [Path(name) for name in sys.argv[1:]]
    found = [*(fault for path in paths for fault in faults(path)), *clashes(paths)]
    for fault in found:
        print(fault, file=sys.stderr)
    return 1 if found else 0


if __name__ == "__main__":
    sys.exit(main())
