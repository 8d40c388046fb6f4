"""The path of every call: admit, approve, run, settle."""
