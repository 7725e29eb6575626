"""The page's templates. Each is given plain data, shows it as text, and reports what the visitor does.

Long lists go as JSON text or as bytes, since Solara and Vue would each walk through every number.
"""

from collections.abc import Callable
from typing import Any

from solara import component_vue

Event = Callable[..., None]


@component_vue("templates/header.vue")
def Header(tabs: list[str], tab: str, problem: str, event_go: Event, event_dismiss: Event) -> None: ...


@component_vue("templates/sidebar.vue")
def Sidebar(
    scenarios: list[Any],
    current: str,
    sections_json: str,
    played: int,
    changed: bool,
    serial: int,
    event_open: Event,
    event_change: Event,
    event_restore: Event,
) -> None: ...


@component_vue("templates/run_bar.vue")
def RunBar(
    round: int, seed: str, pinned: str, serial: int, event_reseed: Event, event_pin: Event
) -> None: ...


@component_vue("templates/picture.vue")
def Picture(scene: dict[str, Any], event_look: Event) -> None: ...


@component_vue("templates/story.vue")
def Story(story: Any, examples: list[Any], people: int, event_look: Event) -> None: ...


@component_vue("templates/counts.vue")
def CountCards(counts: dict[str, Any]) -> None: ...


@component_vue("templates/course.vue")
def Course(course_json: str) -> None: ...


@component_vue("templates/groups.vue")
def GroupTable(table: Any) -> None: ...


@component_vue("templates/prose.vue")
def Prose(title: str, text: str, notes: list[str]) -> None: ...


@component_vue("templates/sweep.vue")
def SweepForm(
    form: dict[str, Any],
    status: dict[str, Any],
    map: Any,
    event_run: Event,
    event_cancel: Event,
    event_measure: Event,
    event_load: Event,
) -> None: ...


@component_vue("templates/upload.vue")
def UploadForm(
    draft: Any,
    limit: str,
    receipt: dict[str, Any],
    event_piece: Event,
    event_choose: Event,
    event_simulate: Event,
) -> None: ...


@component_vue("templates/downloads.vue")
def DownloadCards(
    run: str,
    settings: list[Any],
    status: dict[str, Any],
    file: Any,
    event_make: Event,
    event_cancel: Event,
    event_saved: Event,
) -> None: ...
