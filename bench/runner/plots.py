"""Results as SVG plots, drawn by Matplotlib."""

from pathlib import Path
from statistics import geometric_mean

import matplotlib as mpl
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from bench.runner.plan import QUERIES, TARN_FORMS
from bench.runner.results import PEER_TITLES, Results, case_title

COLOURS = {peer: f"C{index}" for index, peer in enumerate(PEER_TITLES)}
STYLE = {
    "svg.fonttype": "none",
    "svg.hashsalt": "tarn",
    "axes.spines.top": False,
    "axes.spines.right": False,
}


def bars(axes: Axes, results: Results, measure: str, figure: str, form: str) -> None:
    """Draws the geometric mean over the traces, for each peer that caches and finished them all."""
    means = {
        peer: geometric_mean(figures.values())
        for peer, figures in results.complete(measure, figure).items()
        if peer not in ("floor", "malloc")
    }
    peers = sorted(means, key=lambda peer: -means[peer])
    colours = [COLOURS["tarn"] if peer in TARN_FORMS else "0.7" for peer in peers]
    drawn = axes.barh([PEER_TITLES[p] for p in peers], [means[p] for p in peers], color=colours)
    axes.bar_label(drawn, fmt=form, padding=3)
    axes.margins(x=0.15)


def lines(axes: Axes, results: Results, measure: str, figure: str) -> None:
    cases = results.cases(measure)
    for peer in results.peers(measure):
        if peer in QUERIES:
            continue
        figures = results.figures(measure, peer, figure)
        axes.plot(
            [cases.index(case) for case in figures],
            [*figures.values()],
            marker="o",
            color=COLOURS[peer],
            label=PEER_TITLES[peer],
            linewidth=2.5 if peer in TARN_FORMS else 1,
        )
    axes.set_xticks(range(len(cases)), [case_title(measure, case) for case in cases])
    axes.set_yscale("log")


def headline(results: Results) -> Figure:
    figure = Figure(figsize=(9, 2.6))
    # A viewer may draw the text in a wider font.
    figure.set_layout_engine("constrained", w_pad=0.15)
    memory, time = figure.subplots(1, 2)
    bars(memory, results, "memory", "taken_1", "{:.2f}")
    memory.set_title("Memory taken over peak live bytes")
    bars(time, results, "time", "ns_per_event", "{:,.0f}")
    time.set_title("Nanoseconds a call")
    return figure


def calls(results: Results) -> Figure:
    figure = Figure(figsize=(11, 4), layout="constrained")
    panels = [
        ("pair", "ns_per_pair", "A warm pair, ns", "Size"),
        ("random", "ns_per_event", "Random victims, ns a call", "Live blocks"),
        ("threads", "events_per_us", "Calls a microsecond", "Threads"),
    ]
    for axes, (measure, name, title, label) in zip(figure.subplots(1, 3), panels, strict=True):
        lines(axes, results, measure, name)
        axes.set(title=title, xlabel=label)
    figure.legend(*figure.axes[0].get_legend_handles_labels(), loc="outside lower center", ncols=5)
    return figure


def write_plots(results: Results, folder: Path) -> None:
    """Writes those for which there are results."""
    with mpl.rc_context(STYLE):
        for name, draw, measure in (("traces", headline, "time"), ("calls", calls, "pair")):
            if results.peers(measure):
                draw(results).savefig(folder / f"{name}.svg", metadata={"Date": None})
