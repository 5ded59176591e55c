"""Rendering the content of a report as HTML, with Jinja2 and BokehJS."""

import json
from functools import cache

from bokeh.embed import json_item
from bokeh.models import (
    BasicTickFormatter,
    ColumnDataSource,
    CustomJS,
    LinearAxis,
    PanTool,
    Plot,
    Range1d,
    Scatter,
    WheelZoomTool,
)
from bokeh.resources import Resources
from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from skcq.inspection._report.content import MapPoints, ReportContent

# The margin around the points, as a fraction of their range on each axis.
_DOT_MARGIN = 0.1
_BUBBLE_MARGIN = 0.25


def render_page(content: ReportContent) -> str:
    """Return a self-contained HTML document."""
    data = {
        "clusters": content.clusters,
        "features": content.features,
        "has_terms": content.has_terms,
        "points": content.points,
        "rows": content.rows,
        "noise_color": content.noise_color,
        "figure": json_item(
            _create_plot(
                content.points, _DOT_MARGIN if content.rows else _BUBBLE_MARGIN
            )
        ),
    }
    resources = Resources(mode="inline", components=["bokeh"], log_level="warn")
    page = (
        _create_environment()
        .get_template("report.html")
        .render(
            content=content, data=data, bokeh_script=Markup("\n".join(resources.js_raw))
        )
    )
    # UTF-8 cannot encode the unpaired surrogates that user text may contain.
    return page.encode(errors="replace").decode()


def render_frame(page: str, title: str) -> str:
    """Return an iframe that isolates `page` from a notebook and from other reports."""
    template = _create_environment().get_template("frame.html")
    return template.render(page=page, title=title)


@cache
def _create_environment() -> Environment:
    environment = Environment(
        loader=PackageLoader("skcq.inspection._report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["count"] = "{:,.0f}".format
    environment.policies["json.dumps_function"] = json.JSONEncoder(
        ensure_ascii=False, allow_nan=False, separators=(",", ":"), default=vars
    ).encode
    environment.policies["json.dumps_kwargs"] = {}
    return environment


def _create_plot(points: MapPoints, margin: float) -> Plot:
    """Return an empty scatter plot, whose data and events `map.js` handles."""
    zoom_tool = WheelZoomTool(zoom_on_axis=False)
    plot = Plot(
        name="plot",
        x_range=_create_range(points.x, margin),
        y_range=_create_range(points.y, margin),
        sizing_mode="stretch_both",
        min_border=0,
        outline_line_color=None,
        toolbar_location=None,
        lod_threshold=None,
    )
    plot.add_tools(PanTool(), zoom_tool)
    plot.toolbar.active_scroll = zoom_tool
    fields = "x", "y", "size", "color", "alpha"
    plot.add_glyph(
        ColumnDataSource({field: [] for field in fields}, name="points"),
        Scatter(size="size", fill_color="color", fill_alpha="alpha", line_color=None),
    )
    for side in ("below", "left") if points.axis_names else ():
        axis = LinearAxis(
            formatter=BasicTickFormatter(power_limit_high=9),
            axis_line_color="#aab3bf",
            major_tick_line_color="#aab3bf",
            minor_tick_line_color=None,
        )
        plot.add_layout(axis, side)

    for event in ("tap", "mousemove"):
        plot.js_on_event(event, _create_dispatcher(event))
    on_change = _create_dispatcher("change")
    for name in ("inner_width", "inner_height"):
        plot.js_on_change(name, on_change)
    for axis_range in (plot.x_range, plot.y_range):
        axis_range.js_on_change("start", on_change)
    return plot


def _create_range(coordinates: list[float], margin: float) -> Range1d:
    low = min(coordinates, default=0)
    high = max(coordinates, default=0)
    padding = margin * (high - low) or max(abs(low), 1)
    return Range1d(start=low - padding, end=high + padding)


def _create_dispatcher(event: str) -> CustomJS:
    """Return a callback that forwards a Bokeh event to the window as "map:<event>"."""
    return CustomJS(
        code=f'dispatchEvent(new CustomEvent("map:{event}", {{detail: cb_obj}}))'
    )
