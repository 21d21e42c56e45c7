"""Ours against a plain version, on the same work in one run. See docs/performance.md."""
