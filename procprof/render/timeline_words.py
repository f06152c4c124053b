"""What the timeline says about itself, in the report and in the picture."""

from procprof.answers.timeline.task_chart import TaskChart
from procprof.render import palette
from procprof.words import duration

NO_TASKS = "No task ended in this window."


def legend_names(chart: TaskChart) -> list[str]:
    """One for each colour. The prefixes past the last colour share it."""
    names = [prefix.name for prefix in chart.prefixes]
    rest = names[len(palette.SERIES) :]
    return [*names[: len(palette.SERIES)], "other prefixes"] if len(rest) > 1 else names


def aggregation_remark(chart: TaskChart) -> list[str]:
    if chart.cells is None:
        return []
    return [
        f"The {chart.intervals:,} intervals are aggregated into cells of "
        f"{duration(chart.cells.step * 1000)}, coloured by the prefix that ran longest and paler "
        "where threads were idle. Transfers and disk use are not drawn. Totals are exact."
    ]
