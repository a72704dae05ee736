"""The .ts files of the UCR and UEA archives: a line for each series, with a colon after each channel."""

import numpy as np

from jaxufl.data import limits
from jaxufl.data.coded import Coded
from jaxufl.data.encoding import signals
from jaxufl.data.formats.files import File, open_text
from jaxufl.data.request import Request
from jaxufl.data.samples import Origin, Samples


def read(file: File, request: Request) -> Samples:
    tags: dict[str, bool] = {}
    series, labels, n_values = [], [], 0
    with open_text(file, request.options.encoding) as text:
        for number, line in enumerate(map(str.strip, text), 1):
            if line.startswith("@"):
                name, *values = line.lower().split()
                tags[name] = values[:1] == ["true"]
            elif line and "@data" in tags and not line.startswith(("#", "%")):
                if tags.get("@timestamps"):
                    raise ValueError("its series have time stamps, which are not read. Resample them evenly")
                channels = line.split(":")
                labels += [channels.pop()] if tags.get("@classlabel") or tags.get("@targetlabel") else []
                try:
                    series.append(
                        signals.padded([np.array(each.replace("?", "nan").split(","), float) for each in channels])
                    )
                except (ValueError, IndexError) as error:
                    raise ValueError(f"line {number} does not hold series of numbers") from error
                n_values = max(n_values, series[-1].size)
                limits.check_bytes(8 * len(series) * n_values, "It")
    if not series:
        raise ValueError("it has no series after a line @data")
    task = "regression" if tags.get("@targetlabel") else "classification"
    origin = Origin(label="the end of each line", input="signal", task=task)
    return Samples(signals.padded(series), Coded.of(labels) if labels else None, origin=origin)
