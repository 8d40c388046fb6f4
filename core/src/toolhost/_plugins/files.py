"""Python files given with `--load`."""

import importlib.util
import os
import re
import sys
import zlib
from pathlib import Path
from types import ModuleType


def import_file(path: Path, earlier: ModuleType | None) -> ModuleType:
    """Run a file as a module. If its text is still that of the `earlier` module, that one stays, with its state."""
    source = path.read_bytes()
    if earlier and earlier.__toolhost_source__ == source:
        return earlier
    name = f"toolhost_file_{re.sub(r'[^a-zA-Z0-9]', '_', path.stem)}_{zlib.crc32(os.fsencode(path)):08x}"
    spec = importlib.util.spec_from_file_location(name, path)
    assert spec is not None
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    if str(path.parent) not in sys.path:
        sys.path.append(str(path.parent))  # Its neighbours become importable, and shadow nothing.
    # A worker process runs this same text, whatever the file holds by then.
    vars(module)["__toolhost_source__"] = source
    # It is compiled afresh, since cached bytecode misses an edit made within the same second.
    exec(compile(source, str(path), "exec", dont_inherit=True), vars(module))
    return module
