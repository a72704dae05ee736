"""What the scripts under experiments/ share."""

import sys
from collections.abc import Callable
from typing import Any

from absl import flags

from jaxufl.cli import parsing, script


def define_flags(repeats: int = 1) -> flags.FlagValues:
    values = flags.FlagValues()
    flags.DEFINE_string("out", None, "The folder for results; a run in it goes on. By default a new one.", values)
    flags.DEFINE_integer("repeats", repeats, "How often to draw seeds and splits anew.", flag_values=values)
    flags.DEFINE_integer("seed", 0, "Seeds splits and learners.", flag_values=values)
    parsing.define_export_flag(values)
    return values


def run(name: str, study: Callable[..., Any], values: flags.FlagValues, usage: str | None) -> None:
    """Calls `study(repeats=, seed=, out=, observer=)`, then saves and prints the findings that it returns."""

    def main() -> None:
        from jaxufl.studies.protocol import check_study_folder
        from jaxufl.sweeps.progress import Progress

        out = script.out_folder(values.out, name)
        check_study_folder(out)
        print(f"Writing to {out}", flush=True)
        with Progress() as progress:
            findings = study(repeats=values.repeats, seed=values.seed, out=out, observer=progress)
        findings.save(out, values.export or ())
        print(f"\n{findings}\n\nTables and figures are in {out}")

    script.run(main, values, usage, sys.argv[1:])
