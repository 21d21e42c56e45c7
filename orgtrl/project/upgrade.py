"""`orgtrl upgrade`: move the project in this folder to the installed release.

Until 0.3.0 a project held a copy of the package, and links to the user's files. Those go, and only
where `released.txt` shows that they are as a release wrote them.
"""

import hashlib
import os
import shutil
from collections.abc import Iterator
from pathlib import Path

from orgtrl.project import params_file
from orgtrl.project.git import commit, git, require_git
from orgtrl.project.outputs import record_as_ours, stage_outputs
from orgtrl.project.params import load_params
from orgtrl.project.template import TEMPLATE
from orgtrl.system.errors import OrgtrlError
from orgtrl.system.files import digest_path, files_under, read_json, replacing, write_text
from orgtrl.system.progress import note
from orgtrl.system.settings import read_params
from orgtrl.system.version import __version__

_PARAMS, _LINKS, _MODEL = Path("params.yaml"), Path("data/inputs"), Path("data/model")
_REPLACED, _EXTENDED = ("dvc.yaml", "stages/__init__.py"), (".gitignore", ".dvcignore")
_PLACEHOLDER = b"A link replaces this file when the param names a local path.\n"
_LINKED = ("*.source", "teacher.model", "train.word_vectors", "model.word_prior")
_EARLIER_OUTPUTS = (  # by name, since a project that ran without DVC has no record of them
    *("data/dataset/videos.json", "data/dataset/vocabulary.json", "data/dataset/train*.json"),
    *("data/dataset/val.json", "data/dataset/test.json", "data/frames.json", "data/demo/**/*"),
    *("data/features/*.zarr/**/*", "data/soft_targets.zarr/**/*", "reports/curves/**/*"),
    *(f"data/*/{name}.*" for name in ("config", "model", "vocabulary", "neighbours", "teacher")),
    *("data/model/README.md", "reports/*.json", "reports/index.html"),
)


def upgrade() -> None:
    if not _PARAMS.is_file() or not Path(".dvc").is_dir():
        raise OrgtrlError(f"{Path.cwd()} is not a project; run this in a project's folder")
    require_git()
    outdated = _outdated_files()
    params = load_params()
    has_every_key = read_params(_PARAMS) == params_file.with_every_key(read_params(_PARAMS))
    is_whole = has_every_key and all(map(os.path.exists, _REPLACED))
    if is_whole and not outdated and not _has_earlier_outputs():
        note(f"this project is up to date with orgtrl {__version__}")
        return
    if _has_earlier_outputs():
        from orgtrl.project.earlier_features import keep_features

        _keep_model()
        keep_features(params)
        ours = {file.as_posix() for name in _EARLIER_OUTPUTS for file in Path().glob(name)}
        for stage in stage_outputs():
            record_as_ours(stage, ours)
    _replace_files(outdated)
    if params["dataset"].format == "table" and params["predict"].neighbours not in (0, "auto"):
        note(
            "predict.neighbours puts your captions into the model; set it to auto to keep them out"
        )
    note(f"upgraded to orgtrl {__version__}; `dvc repro` trains again with its code")


def mark(name: str, content: bytes) -> str:
    """How `released.txt` lists a file."""
    return hashlib.sha256(name.encode() + b"\0" + content).hexdigest()[:16]


def _outdated_files() -> list[Path]:
    """An earlier release's files. It refuses if any is not as that release wrote it."""
    released = set(Path(__file__).with_name("released.txt").read_text().split())
    is_checkout = Path("orgtrl/project").resolve() == Path(__file__).parent.resolve()
    folders = ["stages"] if is_checkout else ["stages", "orgtrl"]
    found = (file for name in ("dvc.yaml", *folders) for file in files_under(Path(name), True))
    files = [file for file in found if not _is_current(file)]
    edited = [f for f in files if mark(f.as_posix(), f.read_bytes()) not in released]
    if edited := edited + [Path(name) for name in folders if Path(name).is_symlink()]:
        more = f" and {len(edited) - 1} more" if edited[1:] else ""
        raise OrgtrlError(
            f"you have edited or added {edited[0]}{more}, and upgrading would drop that; nothing "
            "has been changed. Carry your changes over to a checkout of orgtrl and install that. "
            "Then move these files away, or undo the edits, and upgrade again"
        )
    return [*files, *_links()]


def _is_current(file: Path) -> bool:
    return file.as_posix() in _REPLACED and file.read_bytes() == (TEMPLATE / file).read_bytes()


def _links() -> Iterator[Path]:
    for file in sorted(_LINKS.iterdir()) if _LINKS.is_dir() else ():
        is_placeholder = file.is_symlink() or (file.is_file() and file.read_bytes() == _PLACEHOLDER)
        if any(map(file.match, _LINKED)) and is_placeholder:
            yield file


def _has_earlier_outputs() -> bool:
    """Releases before 0.3.0 wrote the videos' folder into this list, and kept no fingerprints."""
    videos = Path("data/dataset/videos.json")
    is_ours = videos.is_file() and {"folder", "videos", "broken"} <= set(read_json(videos))
    return is_ours and not Path("data/.state").exists()


def _keep_model() -> None:
    """`dvc repro` will replace it."""
    if not (_MODEL / "config.json").is_file():
        return
    kept = _MODEL.with_name(f"model-before-{__version__}")
    if not os.path.lexists(kept):
        with replacing(kept) as scratch:
            shutil.copytree(_MODEL, scratch, copy_function=shutil.copyfile)
    elif digest_path(kept) != digest_path(_MODEL):
        raise OrgtrlError(f"{kept} is where upgrade keeps your model, and it is taken; move it")
    note(f"{_MODEL} stays as it is until `dvc repro`, and a copy of it is in {kept}")


def _replace_files(outdated: list[Path]) -> None:
    dirty = git(Path(), "diff", "HEAD", "--name-only", "--relative").stdout.splitlines()
    tracked = set(git(Path(), "ls-files").stdout.splitlines())
    for file in outdated:
        file.unlink()
    for folder in {parent for file in outdated for parent in file.parents} - {Path()}:
        _remove_if_empty(folder)
    for name in _REPLACED:
        write_text(Path(name), (TEMPLATE / name).read_text())
    for name in _EXTENDED:
        lines = Path(name).read_text().splitlines() if Path(name).exists() else []
        wanted = (TEMPLATE / name).read_text().splitlines()
        lines += [line for line in wanted if line not in lines and not line.startswith("#")]
        write_text(Path(name), "\n".join([*lines, ""]))
    params_file.save(params_file.with_every_key(params_file.load(_PARAMS)), _PARAMS)

    # Uncommitted, the old files would come back whenever `dvc exp run` resets the work tree.
    paths = [file.as_posix() for file in outdated if file.as_posix() in tracked]
    paths += [*_REPLACED, *(name for name in (*_EXTENDED, str(_PARAMS)) if name not in dirty)]
    if git(Path(), "status", "--porcelain", "--", *paths).stdout:
        commit(Path(), f"Upgrade to orgtrl {__version__}", paths)


def _remove_if_empty(folder: Path) -> None:
    """Python's compiled copies of the files that have gone do not count."""
    for compiled in folder.glob("__pycache__/*.pyc"):
        compiled.unlink()
    for path in (folder / "__pycache__", folder, *folder.parents[:-1]):
        if path.is_dir() and not any(path.iterdir()):
            path.rmdir()
