"""`python -m opreg.deepspeed` builds DeepSpeed's ops ahead of time."""

import argparse
import sys
from pathlib import Path

from .._errors import Error, FailedError, UnfitError
from ..results import BuildResult
from ._ahead import build


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        "python -m opreg.deepspeed", description="Build DeepSpeed's ops ahead of time."
    )
    commands = parser.add_subparsers(title="subcommands", metavar="SUBCOMMAND", required=True)
    into_cache = commands.add_parser("build", help="Build ops into the cache")
    into_cache.set_defaults(file=None)
    into_bundle = commands.add_parser("bundle", help="Build ops and write them to a bundle")
    into_bundle.add_argument("file", type=Path, metavar="FILE", help="The bundle to write")
    for command in into_cache, into_bundle:
        command.add_argument("ops", nargs="+", metavar="OP", help="Ops, as ds_report names them")
        command.add_argument(
            "--arch",
            action="append",
            metavar="LIST",
            help="Archs, such as sm_80,sm_90a or '8.0;9.0+PTX', and CPU levels, such as x86-64-v3 "
            "(default: auto, each visible GPU and this CPU)",
        )
        command.add_argument(
            "--from-sources",
            action="store_true",
            help="For a native op, build DeepSpeed's module too, for the functions that it adds",
        )
    return parser.parse_args()


def show(result: BuildResult) -> None:
    reason = f": {result.reason}" if result.reason else ""
    print(f"{result.op}  {result.target:<11}  {result.outcome}{reason}", flush=True)


def main() -> int:
    options = parse_arguments()
    archs = ",".join(options.arch or ["auto"])
    try:
        results = build(options.ops, archs, options.file, options.from_sources, show)
    except Error as error:
        print(f"opreg: {error}", file=sys.stderr)
        return error.status
    errors = {result.error for result in results} - {None}
    if options.file:
        print("did not write" if errors else "wrote", options.file)
    if not errors:
        return 0
    return UnfitError.status if errors == {"unfit"} else FailedError.status


sys.exit(main())
