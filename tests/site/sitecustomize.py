"""Python starts with this in the tests' subprocesses. The garbage collector takes a third of a short process's time."""

import atexit
import gc
import os

gc.set_threshold(100_000)
atexit.register(gc.freeze)

if os.environ.get("START_IN_FORKS"):
    import forks

    forks.stand_in()
