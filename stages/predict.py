"""Save the final model with its way of decoding, and caption the validation and test videos."""

from pathlib import Path

from orgtrl.decoding.predict import predict
from orgtrl.decoding.settings import PredictSettings
from orgtrl.params import parse
from stages.runner import Params, run


def main(params: Params) -> None:
    predict(
        parse(PredictSettings, params["predict"], "predict"),
        dataset=Path("data/dataset"),
        features_folder=Path("data/features"),
        tuned=Path("data/tuned"),
        model_folder=Path("data/model"),
        predictions={
            "val": Path("reports/val_predictions.json"),
            "test": Path("reports/predictions.json"),
        },
    )


if __name__ == "__main__":
    run("predict", main)
