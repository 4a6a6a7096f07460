"""Turns a page into HTML."""

from collections.abc import Callable, Hashable
from contextlib import AbstractContextManager
from dataclasses import dataclass
from datetime import datetime
from typing import Any
from urllib.parse import quote

from jinja2 import Environment, PackageLoader, StrictUndefined

from allwheel._driver.culprit import ERROR
from allwheel._model.options import SPECS
from allwheel_service.auth.tokens import Caller
from allwheel_service.dashboard import formats, grid
from allwheel_service.farm import Farm
from allwheel_service.views import Views, open_views


@dataclass(frozen=True)
class Viewer:
    """Who looks, and at which address."""

    base_url: str
    path: str
    query: str
    caller: Caller | None
    private: bool
    """Whether reading at this address needs a token."""

    @property
    def root(self) -> str:
        """Links are relative, and so hold behind a proxy that adds a prefix."""
        return "../" * (self.path.count("/") - 1) or "./"

    @property
    def sign_in_url(self) -> str:
        here = quote(self.path.lstrip("/")) + (self.query and f"?{self.query}")
        return f"{self.root}sign-in{formats.query(next=here, switch=int(bool(self.caller)))}"

    def views(self, farm: Farm) -> AbstractContextManager[Views]:
        return open_views(farm, self.base_url, self.caller)

    def may_change(self, project: str | None) -> bool:
        return bool(self.caller and self.caller.may_change(project))


@dataclass(frozen=True)
class LivePage:
    """A page that can be drawn again and again, as its stream does."""

    template: str
    read: Callable[..., dict[str, Any]]
    """Gives the template's values, from the views and `arguments`."""
    arguments: tuple[Hashable, ...]

    def html(self, farm: Farm, viewer: Viewer, *, only_live_parts: bool = False) -> str:
        with viewer.views(farm) as views:
            values = self.read(views, *self.arguments)
        return render(self.template, viewer, only_live_parts=only_live_parts, **values)


def render(
    template: str, viewer: Viewer, *, only_live_parts: bool = False, **values: object
) -> str:
    """Fills a template with `values` and with what every page needs."""
    page = _TEMPLATES.get_template(template)
    return page.render(
        values,
        viewer=viewer,
        private=viewer.private,
        root=viewer.root,
        only_live_parts=only_live_parts,
    )


_TEMPLATES = Environment(
    loader=PackageLoader("allwheel_service.dashboard"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
_TEMPLATES.filters.update(formats.FILTERS, doing=grid.doing)
_TEMPLATES.globals.update(
    error_pattern=ERROR.pattern,
    now=datetime.now,
    option_specs=SPECS,
    query=formats.query,
    usual_options=["python", "levels", "test-command", "benchmark-command"],
)
