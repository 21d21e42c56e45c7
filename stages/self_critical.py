"""Fine-tune the captioner on CIDEr, or with no epochs, pass it through."""

import shutil
from pathlib import Path

from orgtrl.files import replacing
from orgtrl.fitting.curves import write_no_curves
from orgtrl.params import parse
from orgtrl.progress import is_main_process
from orgtrl.training.settings import SelfCriticalSettings
from stages.runner import Params, run

TRAINED, OUTPUT = Path("data/trained"), Path("data/tuned")
CURVES = Path("reports/curves/self_critical")


def main(params: Params) -> None:
    settings = parse(SelfCriticalSettings, params["self_critical"], "self_critical")
    if settings.epochs:
        from orgtrl.training.self_critical import fine_tune

        fine_tune(settings, Path("data/dataset"), Path("data/features"), TRAINED, OUTPUT, CURVES)
    elif is_main_process():
        with replacing(OUTPUT) as folder:
            shutil.copytree(TRAINED, folder, copy_function=shutil.copyfile)
        write_no_curves(CURVES)


if __name__ == "__main__":
    run("self_critical", main, parallel=True)
