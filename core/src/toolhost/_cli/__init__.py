"""The `toolhost` command."""

import gc


def main() -> None:
    """Run the command line. click loads only now, since `import toolhost` reaches into this package."""
    gc.set_threshold(50_000)  # Imports make many objects and little garbage.
    from toolhost._cli.root import run

    run()
