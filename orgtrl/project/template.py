"""The files that make a folder a project."""

from pathlib import Path

from orgtrl.system.errors import OrgtrlError
from orgtrl.system.settings import read_params

_PACKAGE = Path(__file__).parents[1]
# A wheel carries them inside the package; a checkout is itself a project, and has them beside it.
TEMPLATE = _PACKAGE / "_template" if (_PACKAGE / "_template").is_dir() else _PACKAGE.parent
PROJECT_FILES = (
    *("dvc.yaml", "params.yaml", "stages/__init__.py", "environment.yml"),
    *(".gitignore", ".dvcignore", ".dvc/config", ".dvc/.gitignore"),
)


def require_upgraded(project: Path) -> None:
    """A project that still runs its own copy of the stages would not know today's params."""
    if (project / "stages" / "runner.py").exists():
        raise OrgtrlError("an earlier orgtrl made this project; run `orgtrl upgrade` in it first")


def require_seeing_stages(project: Path) -> None:
    """Without these deps, DVC would run the teacher before its frames, or keep a stale one."""
    pipeline = project / "dvc.yaml"
    teacher = read_params(pipeline).get("stages", {}).get("teacher") if pipeline.exists() else None
    if teacher and "data/features/visual_tokens.zarr" not in teacher.get("deps", ()):
        raise OrgtrlError("this dvc.yaml predates the teacher that sees; run `orgtrl upgrade`")
