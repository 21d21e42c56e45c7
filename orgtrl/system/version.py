"""The release. A model records it, and no fingerprint does."""

__version__ = "0.6.1"
