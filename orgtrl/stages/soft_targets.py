"""The teacher's top words along every training caption, and any that it writes."""

from pathlib import Path

from orgtrl.stages.runner import Params, run, teacher_sees
from orgtrl.system.files import read_json
from orgtrl.training.soft_targets import write_no_soft_targets

DATASET, FEATURES = Path("data/dataset"), Path("data/features")
TEACHER, OUTPUT = Path("data/teacher"), Path("data/soft_targets.zarr")


def main(params: Params) -> None:
    settings = params["soft_targets"]
    if read_json(TEACHER / "teacher.json") is None:
        write_no_soft_targets(OUTPUT)
    elif teacher_sees(params):
        from orgtrl.teachers.seeing.recommend import write_lessons

        write_lessons(settings, params["dataset"], DATASET, FEATURES, TEACHER, OUTPUT)
    else:
        from orgtrl.teachers.recommend import write_soft_targets

        write_soft_targets(settings, DATASET, TEACHER, OUTPUT)


if __name__ == "__main__":
    run("soft_targets", main)
