"""`python -m orgtrl` is the `orgtrl` command."""

from orgtrl.cli import main

main()
