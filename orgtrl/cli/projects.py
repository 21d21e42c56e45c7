"""Commands that make and keep a project."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Option

_PRESETS = "pretrained, distilled, modern, best, paper or demo."

commands = typer.Typer()
Assignments = Annotated[
    list[str] | None, Option("--set", metavar="KEY=VALUE", help="Set a param; may be repeated.")
]


@commands.command()
def init(
    directory: Path,
    preset: Annotated[str, Option(help=_PRESETS)] = "demo",
    assignments: Assignments = None,
) -> None:
    """Make a new project, ready for `dvc repro`."""
    from orgtrl.project.create import init_project

    init_project(directory, preset, assignments or [])
    typer.echo(f"Made {directory}. Run `dvc repro` in it.")


@commands.command()
def configure(
    preset: Annotated[str | None, Option(help=_PRESETS)] = None,
    assignments: Assignments = None,
) -> None:
    """Edit ./params.yaml in place, keeping its comments."""
    from orgtrl.project import create

    create.configure(Path(), preset, assignments or [])


@commands.command()
def upgrade() -> None:
    """Move the project in this folder to the installed release."""
    from orgtrl.project import upgrade

    upgrade.upgrade()


@commands.command()
def cache(clear: Annotated[bool, Option("--clear", help="Delete it all.")] = False) -> None:
    """Show or clear the work cache of features and checkpoints."""
    from orgtrl.project.cache_usage import clear_cache, describe_cache

    if clear:
        clear_cache()
    typer.echo("\n".join(describe_cache()))
