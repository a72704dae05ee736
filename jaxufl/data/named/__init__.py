"""The data sets that are known by name."""

from collections.abc import Callable
from functools import partial

from jaxufl.data.errors import reading
from jaxufl.data.named import catalog, readers
from jaxufl.data.named.files import Published, fetch, folder_of
from jaxufl.data.samples import Samples

_DATA_SETS: dict[str, tuple[Published, Callable[..., Samples]]] = {
    "digits": (Published({}), readers.digits),
    "mnist": (catalog.MNIST, readers.mnist),
    "fashion_mnist": (catalog.FASHION_MNIST, readers.mnist),
    "cifar10": (catalog.CIFAR10, readers.cifar10),
    "stl10": (catalog.STL10, readers.stl10),
    "norb": (catalog.NORB, readers.norb),
    "pendigits": (catalog.PENDIGITS, readers.pendigits),
    "orl": (catalog.ORL, readers.orl),
    "ar": (catalog.AR, readers.ar),
}
NAMES = tuple(_DATA_SETS)


def read(name: str, side: int | None) -> Samples:
    """Read a data set; `side` is the image size for one that is too large to be shrunk afterwards."""
    published, reader = _DATA_SETS[name]
    if reader is readers.stl10:
        reader = partial(reader, side=side)
    paths = fetch(name, published)
    with reading(f"The copy of {name} in {folder_of(name)}", "Delete or replace it."):
        return reader(*paths).described(kind=f"the data set {name}", label="the publisher's", paths=tuple(paths))
