"""Tables with named columns, as rows of numbers. Importing this imports pandas."""

from jaxufl.data.tables.encoding import to_samples
from jaxufl.data.tables.roles import Target
from jaxufl.data.tables.table import Table

__all__ = ["Table", "Target", "to_samples"]
