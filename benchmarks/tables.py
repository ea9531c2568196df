"""The benchmarks' results as Markdown."""


def markdown(rows: list[dict]) -> str:
    """A table headed by the first row's keys."""
    header = list(rows[0])
    lines = [header, ["---"] * len(header), *([row[name] for name in header] for row in rows)]
    return "".join(f"| {' | '.join(map(str, line))} |\n" for line in lines)
