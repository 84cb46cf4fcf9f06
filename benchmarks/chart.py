"""The benchmarks page's chart: a panel of bars for each measure."""

COLUMNS = 3
OURS, THEIRS, INK, FAINT = "#1f6feb", "#b6bec8", "#1f2328", "#59636e"


def draw(panels, path):
    import matplotlib
    from matplotlib.figure import Figure

    matplotlib.rcParams.update({"font.size": 9, "svg.hashsalt": "llmdef", "text.color": INK})
    rows = max(1, -(-len(panels) // COLUMNS))
    figure = Figure(figsize=(3.5 * COLUMNS, 1.95 * rows), facecolor="white", layout="constrained")
    figure.get_layout_engine().set(h_pad=0.12, w_pad=0.12)
    for number, panel in enumerate(panels, 1):
        _bars(figure.add_subplot(rows, COLUMNS, number), **panel)
    figure.savefig(path, metadata={"Date": None} if path.suffix == ".svg" else None)


def _bars(axes, title, better, values, form):
    ranked = sorted(values.items(), key=lambda item: item[1], reverse=better == "higher")
    names, numbers = zip(*ranked, strict=True)
    colours = [OURS if name.startswith("llmdef") else THEIRS for name in names]
    bars = axes.barh(names, numbers, color=colours, height=0.7)
    axes.bar_label(bars, [form.format(number) for number in numbers], padding=3)
    axes.set_title(title, loc="left", fontweight="bold", fontsize=9.5, pad=14)
    axes.text(0, 1.03, f"{better} is better", transform=axes.transAxes, color=FAINT, size=8)
    axes.set(xlim=(0, 1.2 * max(numbers) or 1), ylim=(max(5, len(names)) - 0.5, -0.5), xticks=[])
    axes.tick_params(length=0)
    axes.spines[["top", "right", "bottom"]].set_visible(False)
    axes.spines["left"].set_color(THEIRS)
