"""Count each video's frames, choose its keyframes, and set aside the videos that cannot be read."""

from pathlib import Path

from orgtrl.extraction.frames import index_frames
from orgtrl.extraction.settings import FramesSettings
from orgtrl.params import parse
from stages.runner import Params, run


def main(params: Params) -> None:
    settings = parse(FramesSettings, params["frames"], "frames")
    index_frames(settings, Path("data/dataset/videos.json"), Path("data/frames.json"))


if __name__ == "__main__":
    run("frames", main)
