"""What each command of `orgtrl.cli` does. They are imported on use, so that `--help` is instant."""
