"""Draws the README's picture from the tables in docs/benchmarks.md.

python benchmarks/picture.py
"""

from pathlib import Path

from matplotlib import pyplot

DOCS = Path(__file__).parent.parent / "docs"
PANELS = {
    # For each bar, the cells that its row starts with. Then the column to draw.
    "Evidence in the top 10\n(more is better)\nFive LoCoMo chats; only ours was tuned": (
        {"Retentive": ["Retentive"], "BM25": ["BM25"], "mem0, no LLM": ["mem0"], "LangGraph store": ["SqliteStore"]},
        "@10",
    ),
    "Short tool arguments in view\n(more is better)\ntau-bench airline, 2,000 tokens": (
        {
            "Retentive": ["Retentive", "2000"],
            "LlamaIndex": ["LlamaIndex Memory", "2000"],
            "Drop the oldest": ["Drop the oldest", "2000"],
            "trim_messages": ["LangChain trim_messages", "2000"],
        },
        "Values in view",
    ),
    "Warm search in ms, 3,000 rows\n(less is better)\nEmbedding alone: 3 against 18.5": (
        {
            "Retentive (ONNX)": ["search", "Retentive"],
            "LangGraph store (torch)": ["search", "SqliteStore"],
            "mem0 (torch)": ["search", "mem0"],
        },
        "p50, ms",
    ),
}


def cell(start, column):
    for block in (DOCS / "benchmarks.md").read_text("utf-8").split("\n\n"):
        header, *rows = ([cell.strip() for cell in line.strip("|").split("|")] for line in block.strip().splitlines())
        for row in rows:
            if column in header and row[: len(start)] == start:
                return float(row[header.index(column)])
    raise LookupError(f"No row starts with {start} in a table that has {column!r}.")


def main():
    pyplot.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "fixed", "font.size": 10})
    figure, panels = pyplot.subplots(ncols=len(PANELS), figsize=(12, 2.5), layout="constrained")
    for axes, (title, (bars, column)) in zip(panels, PANELS.items(), strict=True):
        colours = ["#3b82c4" if name.startswith("Retentive") else "#b5b5b5" for name in bars]
        drawn = axes.barh(list(bars), [cell(start, column) for start in bars.values()], color=colours)
        axes.bar_label(drawn, fmt="%.0f" if "ms" in column else "%.2f", padding=3)
        axes.set_title(title, size=10)
        axes.set(xticks=[], ylim=(3.5, -0.5))
        axes.margins(x=0.2)
        axes.tick_params(length=0)
        axes.spines[:].set_visible(False)
    figure.savefig(DOCS / "headline.svg", metadata={"Date": None, "Creator": None})


if __name__ == "__main__":
    main()
