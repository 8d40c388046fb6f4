"""The path of every call. `dispatch.py` has it whole, and each of its steps has a file."""
