"""Features of each keyframe."""

from pathlib import Path

from orgtrl.backbones.settings import AppearanceSettings
from orgtrl.extraction.streams import extract_stream
from orgtrl.params import parse
from stages.runner import Params, run


def main(params: Params) -> None:
    settings = parse(AppearanceSettings, params["appearance"], "appearance")
    output = Path("data/features/appearance.zarr")
    extract_stream("appearance", settings, Path("data/frames.json"), output)


if __name__ == "__main__":
    run("appearance", main, parallel=True)
