"""Fine-tune the language model that will recommend words."""

from pathlib import Path

from orgtrl.files import replacing, write_json
from orgtrl.fitting.curves import write_no_curves
from orgtrl.params import parse
from orgtrl.progress import is_main_process
from orgtrl.teacher.settings import TeacherSettings
from stages.runner import Params, run

OUTPUT, CURVES = Path("data/teacher"), Path("reports/curves/teacher")


def main(params: Params) -> None:
    settings = parse(TeacherSettings, params["teacher"], "teacher")
    if settings.model != "none":
        from orgtrl.teacher.finetune import finetune

        finetune(settings, Path("data/dataset"), OUTPUT, CURVES)
    elif is_main_process():
        with replacing(OUTPUT) as folder:
            write_json(folder / "teacher.json", None)
        write_no_curves(CURVES)


if __name__ == "__main__":
    run("teacher", main, parallel=True)
