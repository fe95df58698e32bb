"""The command line of the scripts that time a choice of named cases."""

import argparse
from collections.abc import Collection


def parse_cases(parser: argparse.ArgumentParser, known: Collection[str]) -> argparse.Namespace:
    """The arguments, whose `cases` are by default all that are `known`."""
    parser.add_argument("cases", nargs="*", default=list(known), help=", ".join(known))
    arguments = parser.parse_args()
    if unknown := [name for name in arguments.cases if name not in known]:
        parser.error(f"there is no case {unknown[0]!r}: choose from {', '.join(known)}")
    return arguments
