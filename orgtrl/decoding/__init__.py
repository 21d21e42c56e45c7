"""From a network and features to captions."""
