"""Tables that list image files, with their labels and groups."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from jaxufl.data import labels
from jaxufl.data.formats import IMAGE_SUFFIXES
from jaxufl.data.formats.pictures import Picture, read_pictures
from jaxufl.data.options import NO_LABEL
from jaxufl.data.request import Request
from jaxufl.data.samples import Origin, Samples
from jaxufl.data.tables import groups
from jaxufl.data.tables.roles import find_group_and_label
from jaxufl.data.tables.table import Table
from jaxufl.data.text import expanded, find_name, flag, listing, tidy

_MANIFEST_COLUMNS = 3


def find_path_column(table: Table, folder: Path, request: Request) -> str | None:
    """The column of image paths, if the table is a manifest and not features beside file names."""
    if request.layout or table.frame.empty:
        return None
    for name, cell in table.frame.iloc[0].items():
        is_image = tidy(cell).lower().endswith(IMAGE_SUFFIXES) and not find_name(name, request.options.ignore_columns)
        if is_image and (len(table.names) <= _MANIFEST_COLUMNS or _resolve(cell, folder).exists()):
            return name
    return None


def read_manifest(table: Table, column: str, folder: Path, request: Request) -> Samples:
    """Read the images that `column` names, relative to `folder`."""
    paths = [str(cell).strip() for cell in table.frame[column]]
    files = [_resolve(cell, folder) for cell in table.frame[column]]
    if absent := [path for path, file in zip(paths, files, strict=True) if not file.is_file()]:
        raise FileNotFoundError(f"These images are listed but are not in {folder}: {listing(absent)}.")

    rest = replace(table, frame=table.frame.drop(columns=column))
    options = replace(request.options, group=request.options.group or find_name("group", rest.names))
    if not table.has_names and len(rest.names) == 2:
        options = replace(options, label=options.label or rest.names[0], group=options.group or rest.names[1])
    if not request.is_training:  # Later manifests need not have the columns that the training one had.
        label = NO_LABEL if options.label == NO_LABEL else find_name(options.label, rest.names)
        options = replace(options, label=label, group=find_name(options.group, rest.names), ignore_columns=())
    group, label, unused = find_group_and_label(rest, options)
    guess = None
    if options.group is None and request.is_training:
        y = labels.without_marks(table.coded(label), options)[0] if label else None
        ids = [name for name in unused if groups.is_id(rest, name) or groups.is_unnamed_id(rest, name, y)]
        group = guess = groups.find_group(rest, ids, y)
    left_out = {
        f"the images are read ({flag('ignore_columns', [column])} reverses that)": [
            name for name in unused if name != guess
        ]
    }

    samples = read_pictures([Picture(path, file) for path, file in zip(paths, files, strict=True)], request)
    return replace(
        samples,
        labels=table.coded(label) if label else None,
        groups=table.coded(group) if group else None,
        ids=np.array(paths),
        notes=(*table.notes, *samples.notes),
        origin=Origin("a list of images", (), label and f"the column '{label}'", group, bool(guess), left_out),
    )


def _resolve(cell: object, folder: Path) -> Path:
    return folder / expanded(str(cell).strip().replace("\\", "/"))
