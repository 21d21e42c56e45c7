"""The source files that a stage uses. `python -m tests.stage_deps` writes them into dvc.yaml."""

import ast
import re
from pathlib import Path

ROOT = Path(__file__).parents[1]


def _imports(file):
    for node in ast.walk(ast.parse(file.read_text(encoding="utf-8"))):
        if isinstance(node, ast.ImportFrom):
            yield from (node.module, *(f"{node.module}.{alias.name}" for alias in node.names))
        elif isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.Constant) and node.value == "orgtrl.video.worker":
            yield node.value  # started as a process


def import_closure(*files):
    found, waiting = set(), list(files)
    while waiting:
        file = waiting.pop()
        if file not in found and file.is_file():
            found.add(file)
            waiting += [ROOT / f"{name.replace('.', '/')}.py" for name in _imports(file)]
    return found


def source_deps(stage):
    """The import closure, with one entry that stands for whichever backend is chosen."""
    backends = set((ROOT / "orgtrl" / "backbones" / stage).glob("[!_]*.py"))
    found = import_closure(ROOT / "stages" / f"{stage}.py", *backends)
    deps = {file.relative_to(ROOT).as_posix() for file in found - backends}
    if backends:
        deps.add(f"orgtrl/backbones/{stage}/${{{stage}.backend}}.py")
    if stage == "report":
        deps.add("orgtrl/report/templates")
    return sorted(deps)


def _rewrite(match):
    lines = "".join(f"      - {dep}\n" for dep in source_deps(match[2]))
    return match[1] + lines


if __name__ == "__main__":
    path = ROOT / "dvc.yaml"
    stage = r"(?ms)(^  (\w+):\n.*?      # code\n)(?:      - [^\n]*\n)*"
    path.write_text(re.sub(stage, _rewrite, path.read_text()))
