"""Users' own words in figures: shown as typed, in any script, at a bounded length."""

from collections.abc import Iterable
from functools import cache

from matplotlib.font_manager import fontManager
from rich.cells import cell_len

_INCHES_PER_CELL = 0.08  # A generous average for 9-point DejaVu Sans.
_CJK_FONTS = (
    "Noto Sans CJK SC",
    "Noto Sans CJK JP",
    "WenQuanYi Zen Hei",
    "Arial Unicode MS",
    "Hiragino Sans",
    "Microsoft YaHei",
    "Malgun Gothic",
)


def literal(value: object, limit: int = 70) -> str:
    """One line of at most `limit` characters that Matplotlib will not interpret."""
    text = " ".join(str(value).split())
    if len(text) > limit:  # Variants of a name tend to differ at its end, so the middle goes.
        kept = (limit - 1) // 2
        text = f"{text[:kept]}…{text[-kept:]}"
    if text.startswith("_"):  # Before Matplotlib 3.10, legends drop such labels.
        text = "\N{ZERO WIDTH SPACE}" + text
    return text.replace("$", r"\$")


def inches_for(labels: Iterable[str]) -> float:
    """The room that the longest label needs, estimated because measuring takes a rendering pass."""
    return _INCHES_PER_CELL * max(map(cell_len, labels), default=0)


@cache
def fallback_fonts() -> list[str]:
    """The installed fonts that cover scripts which Matplotlib's own font lacks."""
    installed = set(fontManager.get_font_names())
    return [name for name in _CJK_FONTS if name in installed]
