"""Keep the span in which a task was submitted.

Dask moves a task to the span of the first task of its group, so a function that is mapped in two
spans would count for one. Only tasks that it moves get one more annotation, which goes to their
workers with them. Dask's own spans stay as they are.
"""

import contextlib
from typing import Any

from ..telemetry.task_stream import SUBMITTED_SPAN


class SpanKeeper:
    def __init__(self, scheduler: Any) -> None:
        self._spans = scheduler.extensions.get("spans")
        self._observe: Any = getattr(self._spans, "observe_tasks", None)
        if self._observe and "observe_tasks" not in vars(self._spans):
            self._spans.observe_tasks = self

    def remove(self) -> None:
        if getattr(self._spans, "observe_tasks", None) is self:
            del self._spans.observe_tasks

    def __call__(self, tss: Any, *arguments: Any, **keywords: Any) -> Any:
        tasks = list(tss)
        submitted = [task.annotations and task.annotations.get("span") for task in tasks]
        result = self._observe(tasks, *arguments, **keywords)
        with contextlib.suppress(Exception):
            for task, span in zip(tasks, submitted, strict=True):
                own = task.annotations
                if (
                    (span or own)
                    and task.state == "released"
                    and _ids(span) != _ids(own.get("span"))
                ):
                    own[SUBMITTED_SPAN] = span or None
        return result


def _ids(span: Any) -> tuple[object, ...]:
    return tuple(span["ids"]) if span else ()
