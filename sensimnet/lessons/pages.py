"""Filling a template, to make one page that needs no network."""

from typing import NamedTuple

import jinja2

from sensimnet.report import words


class Claim(NamedTuple):
    """Something that a paper says, and what we measured."""

    statement: str
    holds: bool
    evidence: str


def render(template: str, **values: object) -> str:
    """Return the page. Every value is escaped, and the report's styles can be included."""
    templates = jinja2.Environment(
        loader=jinja2.ChoiceLoader(
            [jinja2.PackageLoader("sensimnet.lessons"), jinja2.PackageLoader("sensimnet.report")]
        ),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters.update(vars(words))
    templates.policies["json.dumps_kwargs"] = {"allow_nan": False, "separators": (",", ":")}
    return templates.get_template(template).render(values)
