"""The settings of the whole process that a sweep changes while it runs, and puts back."""

import warnings

from sklearn.exceptions import ConvergenceWarning
from threadpoolctl import threadpool_limits

from jaxufl.compute.executor import SharedSetting

# A row records whether its SVM converged. Restoring the filters also undoes what libraries' own `catch_warnings`
# blocks leave behind when they overlap in threads.
QUIET_SOLVERS = SharedSetting(lambda: warnings.catch_warnings(action="ignore", category=ConvergenceWarning))
# The work is spread over the cores already; BLAS's own threads would only spin beside it.
ONE_BLAS_THREAD = SharedSetting(lambda: threadpool_limits(1, "blas"))
