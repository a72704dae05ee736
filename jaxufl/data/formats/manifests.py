"""Tables that list image files, with their labels and groups."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from jaxufl.data.formats import IMAGE_SUFFIXES
from jaxufl.data.formats.pictures import Picture, read_pictures
from jaxufl.data.options import NO_LABEL
from jaxufl.data.request import Request
from jaxufl.data.samples import Samples
from jaxufl.data.tables.roles import find_group_and_label
from jaxufl.data.tables.table import Table
from jaxufl.data.text import find_name, listing, tidy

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
    group, label, unused, notes = find_group_and_label(rest, options)
    if group:
        notes.append(f"Images with the same '{group}' stay on one side of every split.")
    if unused:
        notes.append(f"Read the images, not the columns {listing(unused)}; --ignore_columns={column} reverses that.")

    samples = read_pictures([Picture(path, file) for path, file in zip(paths, files, strict=True)], request)
    return replace(
        samples,
        labels=table.coded(label) if label else None,
        groups=table.coded(group) if group else None,
        ids=np.array(paths),
        notes=(*table.notes, *notes * request.is_training, *samples.notes),
    )


def _resolve(cell: object, folder: Path) -> Path:
    return folder / str(cell).strip().replace("\\", "/")
