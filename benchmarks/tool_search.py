"""Tool search beside FastMCP's: recall on ToolE's labelled queries, and the time of a search among 1,000 tools.

uv run --group peers --group embeddings python benchmarks/tool_search.py FOLDER_OF_TOOLE

Recall is the mean share of a query's labelled tools among the five found. The timed set repeats the tools under
numbered names, with three parameters each. A time is that of a whole `search_tools` call in process, with the gate and
the audit line, once the index is built. The model's 8-bit weights are quickest on a processor with AVX-512 VNNI.
"""

import asyncio
import json
import os
import sys
import tempfile
import time
from contextlib import ExitStack
from functools import partial
from itertools import cycle, islice
from pathlib import Path

from measure import Row, interleaved
from run import QUIET_PEERS

from toolhost import Host, Tool

TOOLS, QUERIES, ROUNDS = 1000, 10, 7


def nothing() -> None:
    """Stand for a tool that has no parameters, as ToolE's have none."""


def three_parameters(text: str, page: int = 1, language: str = "en") -> None:
    """Stand for a tool of the timed set."""


def ours(stack, folder, descriptions, func, *, embeddings=False):
    """Give a function from a query to the names that `search_tools` finds, through the whole gate."""
    config = folder / "toolhost.toml"
    config.write_text(f'[plugins.tool_search]\ndefer = ["*"]\nembeddings = {json.dumps(embeddings)}')
    tools = [Tool(name, text, func) for name, text in descriptions.items()]
    host = stack.enter_context(Host.from_plugins(config, tools=tools, allow=list(descriptions), log=folder / "log"))

    async def search(query):
        return [entry["name"] for entry in (await host.adispatch("search_tools", {"query": query})).value["tools"]]

    return search


def fastmcp(descriptions, func):
    """Do the same with FastMCP's BM25 transform, in process."""
    from fastmcp import FastMCP
    from fastmcp.server.transforms.search import BM25SearchTransform

    server = FastMCP("benchmark", transforms=[BM25SearchTransform()])
    for name, text in descriptions.items():
        server.tool(func, name=name, description=text)

    async def search(query):
        result = await server.call_tool("search_tools", {"query": query})
        return [entry["name"] for entry in result.structured_content["result"]]

    return search


def legal(name):
    """Mend the one name that has an ampersand."""
    return name.replace("&", "_")


def recall(run, search, cases):
    """Give the mean share of a query's labelled tools that are among the five found."""
    shares = []
    for case in cases:
        wanted = set(map(legal, case["tools"]))
        shares.append(len(wanted & set(run(search(case["query"])))) / len(wanted))
    return sum(shares) / len(shares)


def seconds_for_each(run, search, queries):
    """Give a search's mean CPU time, on all threads."""
    started = time.process_time()
    answers = [run(search(query)) for query in queries]
    seconds = (time.process_time() - started) / len(queries)
    assert any(answers)
    return seconds


def main(data):
    """Print both tables."""
    descriptions = {legal(name): text for name, text in json.loads((data / "tools.json").read_bytes()).items()}
    cases = [json.loads(line) for line in (data / "queries.jsonl").read_bytes().splitlines()]
    copies = enumerate(islice(cycle(descriptions.items()), TOOLS))
    many = {f"{name}_{number}": text for number, (name, text) in copies}
    queries = [case["query"] for case in cases[:QUERIES]]
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        run = stack.enter_context(asyncio.Runner()).run
        makers = {
            "By words": partial(ours, stack, folder),
            "With embeddings": partial(ours, stack, folder, embeddings=True),
            "fastmcp": fastmcp,
        }
        for name, make in makers.items():
            print(f"| {name} | {recall(run, make(descriptions, nothing), cases):.3f} |", flush=True)
        searches = {name: make(many, three_parameters) for name, make in makers.items()}
        samples = interleaved(
            {name: partial(seconds_for_each, run, search, queries) for name, search in searches.items()}, ROUNDS
        )
    print()
    print(Row("By words", samples["By words"], "fastmcp", samples["fastmcp"], 0.5))
    print(Row("With embeddings", samples["With embeddings"], "fastmcp", samples["fastmcp"], 0.5))


if __name__ == "__main__":
    os.environ.update(QUIET_PEERS)
    main(Path(sys.argv[1]))
