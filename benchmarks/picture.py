"""Draws the README's picture from the tables in docs/benchmarks.md.

python benchmarks/picture.py
"""

from pathlib import Path

from matplotlib import pyplot

DOCS = Path(__file__).parent.parent / "docs"
PANELS = {
    # For each bar, the cells that its row starts with. Then the column to draw.
    "Needs met in 1,000 tokens\nRequests that rest on a preference": (
        {
            "Retentive": ["preferences", "Retentive"],
            "Sentence vectors": ["preferences", "The user's sentences by cosine"],
            "mem0, no LLM": ["preferences", "mem0"],
            "BM25": ["preferences", "BM25"],
        },
        "Needs met",
    ),
    "Changed files in view\nCoding agents, 8,000 tokens": (
        {
            "Retentive": ["Retentive"],
            "Keep the first, drop old": ["Keep the first message, drop the oldest"],
            "Clear tool results": ["LangChain's `ClearToolUsesEdit`, then drop the oldest"],
            "Drop the oldest": ["Drop the oldest"],
        },
        "Files",
    ),
    "Evidence in the top 10\nFive LoCoMo chats": (
        {"Retentive": ["Retentive"], "BM25": ["BM25"], "mem0, no LLM": ["mem0"], "LangGraph store": ["SqliteStore"]},
        "@10",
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
        axes.bar_label(drawn, fmt="%.2f", padding=3)
        axes.set_title(title, size=10)
        axes.set(xticks=[], ylim=(3.5, -0.5))
        axes.margins(x=0.2)
        axes.tick_params(length=0)
        axes.spines[:].set_visible(False)
    figure.supxlabel("More is better. Only Retentive was tuned on this data.", size=10)
    figure.savefig(DOCS / "headline.svg", metadata={"Date": None, "Creator": None})


if __name__ == "__main__":
    main()
