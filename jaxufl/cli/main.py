"""jaxufl: which features, and how many, for this data?

Commands:
  sweep      learn each method at each K, score each, and save the curve, a report and the best model
  predict    label new data with a saved model
  transform  write a saved model's features of new data
  report     draw report.html from a run's folder, finished or not
  methods    list the methods and their settings

`jaxufl COMMAND --help` lists a command's flags. `jaxufl sweep` alone runs on built-in digits."""

import sys
from collections.abc import Sequence

from jaxufl import __version__
from jaxufl.cli import apply, inspect, script, sweep

_COMMANDS = {
    "sweep": (sweep.define_flags, sweep.main, 0),
    "predict": (apply.define_predict_flags, apply.predict, 0),
    "transform": (apply.define_transform_flags, apply.transform, 0),
    "report": (inspect.define_report_flags, inspect.report, 1),
    "methods": (inspect.define_no_flags, inspect.methods, 1),
}


def main(arguments: Sequence[str] | None = None) -> None:
    name, *rest = (sys.argv[1:] if arguments is None else arguments) or ["--help"]
    if name in ("--help", "-h", "help", "--version"):
        print(__version__ if name == "--version" else __doc__)
    elif name not in _COMMANDS:
        sys.exit(f"error: There is no command {name!r}. Choose from {', '.join(_COMMANDS)}.")
    else:
        define_flags, command, most_words = _COMMANDS[name]
        values = define_flags()
        script.run(lambda *words: command(values, *words), values, command.__doc__, rest, most_words)  # type: ignore[operator]
