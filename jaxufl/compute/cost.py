"""What a model or a step takes, estimated from shapes alone."""

from typing import NamedTuple


class Cost(NamedTuple):
    """Rough figures, for planning and for sizing chunks.

    Attributes:
        output: the shape of one row of features.
        row_flops: the operations that encode one row.
        fit_flops: the operations of a fit.
        fit_bytes: the memory of a fit beside its rows, such as weights, gradients and decompositions.
        training_floats: the size of the rows that a fit puts on the device.
        window_floats: the codes of all the windows of one row, which are held before they are pooled.
        most_k: the largest K that this data allows, if K is still open and has a limit.
    """

    output: tuple[int, ...]
    row_flops: float = 0.0
    fit_flops: float = 0.0
    fit_bytes: float = 0.0
    training_floats: int = 0
    window_floats: int = 0
    most_k: int | None = None

    def then(self, later: "Cost") -> "Cost":
        """The cost of this followed by `later`."""
        return Cost(
            later.output,
            self.row_flops + later.row_flops,
            self.fit_flops + later.fit_flops,
            max(self.fit_bytes, later.fit_bytes),
            max(self.training_floats, later.training_floats),
            max(self.window_floats, later.window_floats),
            min(filter(None, (self.most_k, later.most_k)), default=None),
        )

    def times(self, factor: float) -> "Cost":
        """The cost with `factor` times as many weights."""
        return self._replace(
            row_flops=factor * self.row_flops, fit_flops=factor * self.fit_flops, fit_bytes=factor * self.fit_bytes
        )
