"""`python -m toolhost`."""

from toolhost._cli import main

main()
