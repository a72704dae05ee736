"""`jaxufl report` and `jaxufl methods`."""

import inspect

from absl import flags

from jaxufl.cli import parsing


def define_no_flags() -> flags.FlagValues:
    return flags.FlagValues()


def define_report_flags() -> flags.FlagValues:
    values = flags.FlagValues()
    parsing.define_export_flag(values)
    return values


def report(values: flags.FlagValues, folder: str | None = None) -> None:
    """Usage: jaxufl report DIR [--export=md,tex,pdf,svg]

    Draws DIR/report.html from the rows that the sweep has finished."""
    if folder is None:
        raise ValueError("Name the run's folder: jaxufl report DIR")
    from jaxufl.data.text import expanded
    from jaxufl.sweeps.result import draw_report, export_report

    exported = export_report(expanded(folder), values.export) if values.export else []
    print(draw_report(expanded(folder)), *exported, sep="\n")


def methods(_: flags.FlagValues, name: str | None = None) -> None:
    """Usage: jaxufl methods [NAME]

    Lists the methods with the settings that --set can change; with a name, explains that one."""
    from jaxufl.estimators import PatchFeatures, SignalFeatures
    from jaxufl.sweeps.methods import METHODS, settings_of
    from jaxufl.sweeps.names import setting_text
    from jaxufl.sweeps.variants import named_methods

    def show(heading: str, settings: dict) -> None:
        text = " ".join(f"{key}={setting_text(value)}" for key, value in settings.items())
        print(heading, flags.text_wrap(text, 100, "    "), sep="\n")

    for label, method in named_methods([name] if name else list(METHODS)).items():
        show(
            f"{label}: {method.description}",
            {k: v for step in method.steps[::-1] for k, v in settings_of(step).items()},
        )
        if method.on_patches:
            show("  with --patch:", dict(method.on_patches))
        for step in method.steps if name else ():
            print(f"\n{inspect.getdoc(step)}")
    if not name:
        show("\nWith --patch, also:", settings_of(PatchFeatures()))
        show("With --patch on signals, instead:", settings_of(SignalFeatures()))
