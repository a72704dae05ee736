"""Sizes beyond which input is refused before it is read."""

MAX_PIXELS = 150_000_000
MAX_UNPACKED_BYTES = 64 * 2**30
MAX_CLASSES = 10_000
MAX_CATEGORIES = 200
MAX_LIBSVM_INDEX = 5_000_000


def check_bytes(n_bytes: int, subject: str, remedy: str = "Use a part of it.") -> None:
    """Refuse something that would unpack to more than `MAX_UNPACKED_BYTES`."""
    if n_bytes > MAX_UNPACKED_BYTES:
        raise ValueError(
            f"{subject} would take {n_bytes / 2**30:,.1f} GiB unpacked; "
            f"the limit is {MAX_UNPACKED_BYTES / 2**30:g} GiB. {remedy}"
        )
