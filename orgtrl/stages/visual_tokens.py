"""Each keyframe as a vision-language model's tokens."""

from pathlib import Path

from orgtrl.datasets.clips import VideoList, videos_folder
from orgtrl.features.extraction import extract_stream
from orgtrl.stages.runner import Params, run, teacher_sees
from orgtrl.teachers.seeing.videos import seen_videos


def main(params: Params) -> None:
    listing = VideoList.read(Path("data/frames.json"), videos_folder(params["dataset"]))
    if teacher_sees(params):
        dataset = VideoList.read(Path("data/dataset/videos.json"), listing.folder)
        splits = {video: entry["split"] for video, entry in dataset.videos.items()}
        listing = seen_videos(listing, splits, params["teacher"].keyframes)
    extract_stream(
        "visual_tokens", params["visual_tokens"], listing, Path("data/features/visual_tokens.zarr")
    )


if __name__ == "__main__":
    run("visual_tokens", main, parallel=True)
