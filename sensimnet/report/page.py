"""The report as one page that needs no network and runs no script."""

import functools
import json
import re
from collections.abc import Mapping

import jinja2
from markupsafe import Markup

from sensimnet.report.comparison import Comparison
from sensimnet.report.sentences import Sentence, as_text
from sensimnet.report.topics import Sections, conclude, model, overview, record

_MOST_NOTEBOOK_ROWS = 100


def report_page(study: Comparison, content: Sections, figures: Mapping[str, bytes]) -> str:
    """Return the page. `figures` holds the charts' files, by name."""
    return _render("report.html.jinja", study, sections=content, figures=figures)


def notebook_piece(study: Comparison) -> str:
    """Return the answer and the tables, with styles that reach no further than they do."""
    whole = *overview.tables(study), *model.tables(study)
    tables = [one.shortened(_MOST_NOTEBOOK_ROWS, "to_frame()") for one in whole]
    return _render("notebook.html.jinja", study, tables=tables)


def _render(template: str, study: Comparison, **values: object) -> str:
    common = {"study": study, "origin": record.origin(study), "conclusion": conclude(study)}
    return _templates().get_template(template).render(common | values)


def _inline_svg(file: bytes, name: str) -> Markup:
    """Fit an SVG file into a page, where its ids must not clash with another figure's.

    Matplotlib escapes `<` and `>` in text, so only true tags are touched. The style sheet needs
    the figure's width, to keep its text legible.
    """

    def renamed(tag: re.Match[str]) -> str:
        return re.sub(r'( id="|href="#|url\(#)', rf"\g<1>{name}-", tag[0])

    svg = file.decode()
    svg = re.sub(r"<[^>]*>", renamed, svg[svg.index("<svg") :])
    return Markup(re.sub(r' width="([\d.]+)pt"', r'\g<0> style="--points: \1"', svg, count=1))


def _written(value: object) -> object:
    """Mark a sentence with its template and its rows, by which its figures can be checked."""
    if not isinstance(value, Sentence):
        return as_text(value)
    span = Markup('<span data-sentence="{}" data-about="{}">{}</span>')
    return span.format(value.name, json.dumps(value.about), str(value))


@functools.cache
def _templates() -> jinja2.Environment:
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__ or __name__),
        autoescape=True,
        finalize=_written,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        optimized=False,
    )
    templates.filters["kind"] = lambda block: type(block).__name__
    templates.filters["anchor"] = lambda title: re.sub(r"\W+", "-", title.lower()).strip("-")
    templates.filters["inline_svg"] = _inline_svg
    return templates
