"""Taking a file, a folder or a DataFrame through the three stages: read a format, assign roles, encode."""

import zipfile
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from jaxufl.data.coded import Coded
from jaxufl.data.encoding import tables
from jaxufl.data.encoding.pictures import Picture, read_pictures
from jaxufl.data.errors import reading
from jaxufl.data.formats import IMAGE_SUFFIXES, files, registry, typed_tables
from jaxufl.data.request import Request
from jaxufl.data.roles import columns, folders, manifests, rows, variables
from jaxufl.data.roles.label import Target
from jaxufl.data.samples import Samples, Variables
from jaxufl.data.table import Table
from jaxufl.data.text import listing


def from_path(path: Path, request: Request) -> Samples:
    """Read a folder, a zip, a single image or a file of one of the `registry.FORMATS`."""
    if path.is_dir():
        return _from_tree(files.in_folder(path), path, request)
    if path.suffix.lower() in IMAGE_SUFFIXES:
        return read_pictures([Picture(path.name, path)], request).described(kind="an image")
    if path.suffix.lower() != ".zip":
        return _from_file(path, request)
    with reading(path):
        # It stays open for as long as its pictures are held, since they may be decoded again at another size.
        members = files.in_archive(zipfile.ZipFile(path), request.options.encoding)
    return _from_tree(members, path, request)


def from_frame(frame: Any, request: Request, labels: Coded | None, label_name: str | None) -> Samples:
    """Read a DataFrame, or rows without names, with the labels that came apart from it and their own name."""
    table = Table.of(typed_tables.with_joined_names(frame, request))
    if labels is None:
        return _from_table(table, request)
    if len(labels.codes) != len(table.rows):
        raise ValueError(f"There are {len(table.rows):,} rows but {len(labels.codes):,} labels.")
    return replace(_from_table(table, request, Target(labels, label_name)), labels=labels)


def _from_file(file: files.File, request: Request) -> Samples:
    found = registry.format_of(file, request)
    request.refuse_options(found.kind, found.options)
    with reading(file):
        content = found.read(file, request)
    if isinstance(content, Variables):
        return variables.to_samples(content, request).described(kind=found.kind)
    if not isinstance(content, Table):
        return content.described(kind=found.kind)
    table = rows.trimmed(content, request)
    kind = found.kind if table.sheet is None else f"a workbook's sheet, '{table.sheet}'"
    if isinstance(file, Path) and (manifest := manifests.find_manifest(table, file, request)):
        samples = read_pictures(list(map(Picture, manifest.names, manifest.files)), request)
        origin = replace(manifest.origin, kind=f"a list of images in {kind}", gain=samples.origin.gain)
        notes = table.notes + samples.notes
        samples = replace(samples, labels=manifest.labels, groups=manifest.groups, notes=notes, origin=origin)
    else:
        samples = _from_table(table, request, is_file=True).described(kind=kind)
    return samples.described(skipped=table.skipped)


def _from_table(table: Table, request: Request, target: Target | None = None, *, is_file: bool = False) -> Samples:
    """Encode a table as the training table was or, if it is that table, as its columns suggest."""
    missing_values = request.options.missing_values
    if not len(table.rows) or not table.columns:
        raise ValueError("The table has no rows of data.")
    if request.layout:
        return tables.encode(tables.matched(table, request.layout), request.layout, missing_values)
    if not request.is_training:
        return tables.encode(table, columns.by_width(table, request), missing_values)
    roles = columns.assign(table, request.options, target)
    table = rows.without_remarks(table, roles.layout) if is_file else table
    samples = tables.encode(table, roles.layout, missing_values)
    return replace(samples, notes=samples.notes + roles.notes, origin=roles.origin)


def _from_tree(members: Mapping[str, files.File], source: Path, request: Request) -> Samples:
    """The images in a folder or zip; without any, its one file of data or the parts of one Parquet table."""
    names = sorted((name for name in members if name.lower().endswith(IMAGE_SUFFIXES)), key=folders.natural_order)
    others = sorted(members.keys() - set(names), key=folders.natural_order)
    if not names:
        return _from_bundle({name: members[name] for name in others}, source, request)
    request.refuse_options("images")
    places = folders.find_places(names, request)
    samples = read_pictures([Picture(name, members[name]) for name in names], request)
    notes = [*places.notes, *samples.notes]
    if others:
        has_table = places.classes is None and any(map(registry.by_name, others))
        advice = " To use a table of their labels, pass it as --data." * has_table
        notes.append(f"Skipped files that are not images: {listing(others)}.{advice}")
    samples = replace(samples, labels=places.classes, is_test=places.is_test, notes=tuple(notes))
    return samples.described(kind=f"a {'folder' if source.is_dir() else 'zip'} of images", label="the folders' names")


def _from_bundle(members: Mapping[str, files.File], source: Path, request: Request) -> Samples:
    known = [name for name in members if registry.by_name(name)] or list(members)
    if source.is_dir() and known and all(registry.by_name(name) is registry.PARQUET for name in known):
        if len({folders.part_of(name) for name in known}) > 1:
            raise ValueError(f"{source} holds the parts of a split. Pass one as --data and another as --test.")
        request.refuse_options(registry.PARQUET.kind)
        with reading(source):
            table = typed_tables.read_parquet_folder(source, known, request)
        return _from_table(table, request, is_file=True).described(kind="a folder of Parquet files")
    if len(known) == 1 and not source.is_dir():
        return _from_file(members[known[0]], request)
    advice = "" if not members else " Pass one file as --data." if source.is_dir() else " Unpack it, and pass one file."
    raise ValueError(
        f"{source} holds no images ({' '.join(IMAGE_SUFFIXES)}), only {listing(members) or 'folders'}.{advice}"
    )
