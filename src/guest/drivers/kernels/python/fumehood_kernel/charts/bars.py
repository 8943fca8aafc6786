"""Bar charts and histograms, upright or lying."""

from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.container import BarContainer
from matplotlib.ticker import FixedLocator

from .axes import Chart, axis_labels, scale_of, series_name, tick_names, values_on


def bar_chart(axes: Axes) -> "Chart | None":
    groups = [group for group in axes.containers if isinstance(group, BarContainer)]
    elements = []
    for number, group in enumerate(groups):
        is_lying = group.orientation == "horizontal"
        middles = [bar.get_center()[1 if is_lying else 0] for bar in group]
        # hist() names its first bar, where bar() names the group.
        name = series_name(group, series_name(group[0], f"Group {number}") if group else "")
        for bar, label in zip(group, names_at(axes.yaxis if is_lying else axes.xaxis, middles)):
            value = bar.get_width() if is_lying else bar.get_height()
            elements.append({"label": label, "group": name, "value": float(value)})
    return {"type": "bar", **axis_labels(axes), "elements": elements} if elements else None


def names_at(axis: Axis, positions: "list[float]") -> "list[str]":
    ticks = tick_names(axis)
    if ticks and (scale_of(axis) == "categorical" or isinstance(axis.get_major_locator(), FixedLocator)):
        # The bars of a cluster stand beside their tick, not on it.
        return [ticks[min(ticks, key=lambda tick: abs(tick - position))] for position in positions]
    return [f"{value:.12g}" if isinstance(value, float) else str(value) for value in values_on(axis, positions)]
