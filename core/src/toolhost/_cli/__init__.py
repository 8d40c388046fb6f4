"""The `toolhost` command."""

import gc


def main() -> None:
    """Run the command line. click loads only now, since `import toolhost` reaches into this package."""
    gc.disable()  # Imports make many objects and little garbage.
    from toolhost._cli.root import run

    gc.freeze()  # They are here to stay, so no later collection need walk them.
    gc.enable()
    run()
