"""Train the captioner on the captions and the teacher's recommendations."""

from pathlib import Path

from orgtrl.model.settings import ModelSettings
from orgtrl.params import parse
from orgtrl.training.likelihood import train
from orgtrl.training.settings import TrainSettings
from stages.runner import Params, run


def main(params: Params) -> None:
    train(
        parse(ModelSettings, params["model"], "model"),
        parse(TrainSettings, params["train"], "train"),
        dataset=Path("data/dataset"),
        features_folder=Path("data/features"),
        soft_targets_path=Path("data/soft_targets.zarr"),
        output=Path("data/trained"),
        curves=Path("reports/curves/train"),
    )


if __name__ == "__main__":
    run("train", main, parallel=True)
