"""Tasks: what features are for, how they are scored, and how the best are chosen. A new one is a file and a row."""

from typing import Any

from jaxufl.tasks.base import Task
from jaxufl.tasks.classification import Classification
from jaxufl.tasks.no_labels import NoLabels
from jaxufl.tasks.regression import Regression
from jaxufl.tasks.trial import Trial

TASKS: dict[str, type[Task]] = {task.name: task for task in (Regression, Classification, NoLabels)}


def task_for(trial: Trial, metric: Any = None) -> Task:
    """The first task that suits the data. `metric` is the user's, if they gave one."""
    return next(task for task in TASKS.values() if task.suits(trial)).create(trial, metric)
