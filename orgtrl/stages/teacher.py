"""Fine-tune the model that will recommend words."""

from pathlib import Path

from orgtrl.stages.runner import Params, run, teacher_sees
from orgtrl.system.files import replacing, write_json
from orgtrl.system.progress import is_main_process
from orgtrl.training.curves import write_no_curves

DATASET = Path("data/dataset")
OUTPUT, CURVES = Path("data/teacher"), Path("reports/curves/teacher")


def main(params: Params) -> None:
    settings = params["teacher"]
    if teacher_sees(params):
        from orgtrl.teachers.seeing.tuning import tune

        tune(settings, params["adapter"], DATASET, Path("data/features"), OUTPUT, CURVES)
    elif settings.model != "none":
        from orgtrl.teachers.finetune import finetune

        finetune(settings, DATASET, OUTPUT, CURVES)
    elif is_main_process():
        with replacing(OUTPUT) as folder:
            write_json(folder / "teacher.json", None)
        write_no_curves(CURVES)


if __name__ == "__main__":
    run("teacher", main, parallel=True)
