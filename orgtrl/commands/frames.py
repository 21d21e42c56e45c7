"""`orgtrl frames`."""

from pathlib import Path

from PIL import Image

from orgtrl.files import replacing
from orgtrl.video.pool import DecoderPool
from orgtrl.video.sampling import Sampling


def save_keyframes(video: Path, folder: Path, keyframes: int) -> None:
    with DecoderPool() as pool:
        (sample,) = pool.stream(
            "sample", {"path": video, "keyframes": keyframes, "sampling": Sampling()}
        )
    for stale in folder.glob("keyframe_[0-9][0-9][0-9][0-9].png"):  # of a run with more keyframes
        stale.unlink()
    for number, picture in enumerate(sample.stills()):
        with replacing(folder / f"keyframe_{number:04}.png") as scratch:
            Image.fromarray(picture).save(scratch, "PNG", compress_level=1)
