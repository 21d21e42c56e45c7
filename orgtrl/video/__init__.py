"""From a video file to upright RGB frames, decoded in worker processes."""
