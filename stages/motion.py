"""Features of the clip around each keyframe."""

from pathlib import Path

from orgtrl.backbones.settings import MotionSettings
from orgtrl.extraction.streams import extract_stream
from orgtrl.params import parse
from stages.runner import Params, run


def main(params: Params) -> None:
    settings = parse(MotionSettings, params["motion"], "motion")
    output = Path("data/features/motion.zarr")
    extract_stream("motion", settings, Path("data/frames.json"), output)


if __name__ == "__main__":
    run("motion", main, parallel=True)
