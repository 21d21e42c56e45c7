"""Peak memory for 28 keyframes of an hour of 1080p video, against two seconds of it."""

import subprocess
import sys
from pathlib import Path

from benchmarks.clips import write_clip, write_looped
from benchmarks.measure import Context, Results, result

# A child's peak starts at its parent's, so the command needs a parent smaller than this process.
_PEAK = """\
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True, stdout=sys.stderr)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


def run(context: Context) -> Results:
    short, long = context.scratch / "short.mp4", context.scratch / "long.mp4"
    write_clip(short, (1920, 1080), frames=60)
    write_looped(short, long, times=1800)
    hour, clip = _peak_gb(long), _peak_gb(short)
    yield "memory", result(1 / hour, 1 / clip, "videos/GB", peak_gb=hour)


def _peak_gb(video: Path) -> float:
    """Of the largest process: the command, or its decoding worker."""
    command = [sys.executable, "-m", "orgtrl", "frames", str(video), str(video.with_suffix(""))]
    return int(subprocess.check_output([sys.executable, "-c", _PEAK, *command])) / 2**20
