"""What every stage does around its own work."""

import os
import shlex
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path

from orgtrl.project.fingerprints import refresh_fingerprint
from orgtrl.project.outputs import check_no_input_inside, writing
from orgtrl.project.params import Params, load_params, teacher_sees
from orgtrl.project.preflight import check_resources
from orgtrl.system.errors import without_traceback
from orgtrl.system.files import remove_abandoned
from orgtrl.system.memory import keep_freed_memory
from orgtrl.system.progress import is_main_process

__all__ = ["Params", "run", "teacher_sees"]


def run(stage: str, work: Callable[[Params], None], parallel: bool = False) -> None:
    """With `parallel`, the work runs under ORGTRL_LAUNCHER, such as torchrun, if that is set."""
    with without_traceback():
        params = load_params()
        launcher = shlex.split(os.environ.get("ORGTRL_LAUNCHER", ""))
        if parallel and launcher and "RANK" not in os.environ:
            environment = {**os.environ, "ORGTRL_LAUNCHER": ""}
            sys.exit(subprocess.call([*launcher, "-m", f"orgtrl.stages.{stage}"], env=environment))
        keep_freed_memory()
        if not is_main_process():
            work(params)
            return
        check_no_input_inside(Path(), params)
        if stage == "prepare":  # without DVC, this is the first stage
            check_resources(params)
        for folder in ("data", "data/features"):
            remove_abandoned(Path(folder))
        with writing(stage):
            refresh_fingerprint(stage, params)
            work(params)
