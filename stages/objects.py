"""Features and boxes of each keyframe's objects."""

from pathlib import Path

from orgtrl.backbones.settings import ObjectsSettings
from orgtrl.extraction.streams import extract_stream
from orgtrl.params import parse
from stages.runner import Params, run


def main(params: Params) -> None:
    settings = parse(ObjectsSettings, params["objects"], "objects")
    output = Path("data/features/objects.zarr")
    extract_stream("objects", settings, Path("data/frames.json"), output)


if __name__ == "__main__":
    run("objects", main, parallel=True)
