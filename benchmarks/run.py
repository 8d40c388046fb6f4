"""toolhost beside its peers: uv run --group peers python benchmarks/run.py [--chart FILE] [SECTION]...

Every figure is CPU time. Contenders take turns within one run, and every answer is checked. Linux only.
"""

import argparse
import os
import platform
import tempfile
from importlib import import_module
from importlib.metadata import entry_points, version
from pathlib import Path

from measure import HEADER, tell_misses

# `all_on` is last, since it turns tracing on for good.
SECTIONS = ["in_process", "payloads", "repair", "building", "commands", "over_mcp", "gateway", "frameworks", "all_on"]
PEERS = ["mcp", "fastmcp", "openai-agents", "pydantic-ai-slim", "langchain", "llm"]
QUIET_PEERS = {
    "FASTMCP_CHECK_FOR_UPDATES": "off",
    "FASTMCP_TELEMETRY_MODE": "off",
    "FASTMCP_SHOW_SERVER_BANNER": "false",
    "FASTMCP_LOG_LEVEL": "ERROR",
    "LANGSMITH_TRACING": "false",
    "OPENAI_AGENTS_DISABLE_TRACING": "1",
    "OTEL_SDK_DISABLED": "true",
}


def main():
    """Run the chosen sections in a scratch folder, and print a Markdown table for each. Misses go to stderr."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sections", nargs="*", help=f"some of {SECTIONS}; all by default")
    parser.add_argument("--chart", type=lambda path: Path(path).absolute(), help="also draw the ratios into this SVG")
    options = parser.parse_args()
    if unknown := set(options.sections) - set(SECTIONS):
        parser.error(f"there is no section {min(unknown)}; choose from {', '.join(SECTIONS)}")
    rows = []
    print(f"Python {platform.python_version()}, {os.cpu_count()} cores, {len(entry_points(group='toolhost'))} plugins.")
    print(f"Peers: {', '.join(f'{peer} {version(peer)}' for peer in PEERS)}.")
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        os.environ.update(QUIET_PEERS, LLM_USER_PATH=folder)
        os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # No contender is to be timed as it compiles.
        for section in sorted(options.sections or SECTIONS, key=SECTIONS.index):
            print(f"\n`{section}`\n\n{HEADER}")
            for row in import_module(section).rows():
                rows.append(row)
                print(row, flush=True)
    tell_misses(rows)
    if options.chart:
        import_module("chart").draw(rows, options.chart)


if __name__ == "__main__":
    main()
