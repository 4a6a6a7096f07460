"""Turns a page into HTML."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass
from datetime import datetime
from typing import Any
from urllib.parse import quote, urlencode

from jinja2 import Environment, PackageLoader, StrictUndefined
from sqlalchemy.orm import Session

from allwheel._driver.culprit import ERROR
from allwheel._model.options import SPECS
from allwheel_service.auth.tokens import Caller
from allwheel_service.builds.views import Views
from allwheel_service.dashboard import formats
from allwheel_service.farm import Farm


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
        return f"{self.root}sign-in" + (here and f"?{urlencode({'next': here})}")

    def views(self, farm: Farm, session: Session) -> Views:
        return Views(farm, session, self.base_url, lambda: self.caller)

    def may_change(self, project: str | None) -> bool:
        return bool(self.caller and self.caller.may_change(project))


@dataclass(frozen=True)
class Page:
    template: str
    read: Callable[..., dict[str, Any]]
    """Gives the template's values, from the farm, its views and `arguments`."""
    arguments: tuple[Hashable, ...] = ()

    def html(self, farm: Farm, viewer: Viewer, *, only_live_parts: bool = False) -> str:
        with farm.database.reading() as session:
            values = self.read(farm, viewer.views(farm, session), *self.arguments)
        return render(self.template, viewer, only_live_parts=only_live_parts, **values)


def render(
    template: str, viewer: Viewer, *, only_live_parts: bool = False, **values: object
) -> str:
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
_TEMPLATES.filters.update(formats.FILTERS)
_TEMPLATES.globals.update(
    error_pattern=ERROR.pattern, now=datetime.now, option_specs=SPECS, query=formats.query
)
_TEMPLATES.globals["usual_options"] = ["python", "levels", "test-command", "benchmark-command"]
