"""Annotations and a folder of videos, to splits, captions and a vocabulary."""

from dataclasses import replace
from pathlib import Path

from orgtrl.datasets.clips import DEMO
from orgtrl.datasets.corpus import Corpus
from orgtrl.datasets.prepare import prepare
from orgtrl.features.backbones.settings import STREAM_SETTINGS
from orgtrl.stages.runner import Params, run
from orgtrl.system.files import replacing, write_text
from orgtrl.system.progress import note
from orgtrl.training.scarcity import too_few_captions

OUTPUT = Path("data/dataset")


def main(params: Params) -> None:
    settings = params["dataset"]
    if settings.format == "demo":
        from orgtrl.datasets.demo import draw_demo

        draw_demo(DEMO)
        settings = replace(settings, videos=f"{DEMO}/videos", annotations=f"{DEMO}/captions.csv")
    else:
        with replacing(DEMO) as folder:
            write_text(folder / "README.md", "The demo is drawn here when it is the dataset.\n")
    backends = {params[stream].backend for stream in STREAM_SETTINGS}
    prepare(settings, needs_videos=bool(backends - {"precomputed", "none"}), output=OUTPUT)
    warning = too_few_captions(len(Corpus.read(OUTPUT, "train").sentences()), params)
    if warning and not params["soft_targets"].written_captions:  # else `train` counts those too
        note(f"warning: {warning}")


if __name__ == "__main__":
    run("prepare", main)
