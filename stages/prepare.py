"""Annotations and a folder of videos, to splits, captions and a vocabulary."""

from dataclasses import replace
from pathlib import Path

from orgtrl.datasets.prepare import prepare
from orgtrl.datasets.settings import DatasetSettings
from orgtrl.files import replacing, write_text
from orgtrl.inputs import borrow_dataset
from orgtrl.params import parse
from stages.runner import Params, run

DEMO = Path("data/demo")


def main(params: Params) -> None:
    settings = parse(DatasetSettings, params["dataset"], "dataset")
    if settings.format == "demo":
        from orgtrl.datasets.demo import draw_demo

        draw_demo(DEMO)
        settings = replace(settings, videos=f"{DEMO}/videos", annotations=f"{DEMO}/captions.csv")
    else:
        borrow_dataset(params)
        with replacing(DEMO) as folder:
            write_text(folder / "README.md", "The demo is drawn here when it is the dataset.\n")
    backends = {params[stream]["backend"] for stream in ("appearance", "motion", "objects")}
    prepare(
        settings, needs_videos=bool(backends - {"precomputed", "none"}), output=Path("data/dataset")
    )


if __name__ == "__main__":
    run("prepare", main)
