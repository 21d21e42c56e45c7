"""Find what has changed. It runs every time, and first, so before DVC deletes any output."""

from pathlib import Path

from orgtrl.project.fingerprints import write_fingerprints
from orgtrl.project.outputs import check_outputs_are_ours
from orgtrl.project.params import STAGE_PARAMS
from orgtrl.project.template import require_seeing_stages
from orgtrl.stages.runner import Params, run, teacher_sees


def main(params: Params) -> None:
    if teacher_sees(params):
        require_seeing_stages(Path())
    for stage in STAGE_PARAMS:
        check_outputs_are_ours(stage)
    write_fingerprints(params)


if __name__ == "__main__":
    run("fingerprint", main)
