"""The report and the timeline's picture, for any source."""

from procprof.answers.notes import Notes, mishaps
from procprof.answers.timeline.panels import timeline
from procprof.answers.usage import shared_processes
from procprof.query.scope import views
from procprof.query.selection import Selection
from procprof.render.report.page import Report, make_report
from procprof.render.report.summary import subtitle
from procprof.store.source import Source
from procprof.words import plural


def report(source: Source, selection: Selection) -> Report:
    """A capture that has no profile at all still gets a report, which says what was lost."""
    has_profiles = any(source.role_profile(role).processes for role in source.roles)
    roles = list(views(source, selection)) if has_profiles or selection != Selection() else []
    return make_report(source, selection, roles, source.telemetry)


def timeline_png(source: Source) -> bytes | None:
    """Tasks above CPU and memory, or None if the source has no telemetry."""
    from procprof.render.pictures import timeline as timeline_picture

    telemetry, manifest = source.telemetry, source.manifest
    if telemetry.absent:
        return None
    title = "Timeline" + (f" of {plural(manifest.tasks, 'task')}" if manifest.tasks else "")
    alerts, remarks = mishaps(source), shared_processes(manifest.processes)
    notes = Notes(title, subtitle(source, Selection()), tuple(alerts), tuple(remarks))
    return timeline_picture.timeline_png(timeline(manifest, telemetry), notes)
