"""The `orgtrl` command."""

import json
import os
import sys
from pathlib import Path
from typing import Annotated, Literal

import typer
from typer import Argument, Option

from orgtrl.errors import without_traceback

app = typer.Typer(
    help="Video captioning with an object relational graph and teacher-recommended learning.",
    add_completion=False,
    no_args_is_help=True,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)

Assignments = Annotated[
    list[str] | None, Option("--set", metavar="KEY=VALUE", help="Set a param; may be repeated.")
]
Split = Annotated[Literal["val", "test"], Option(help="Choose settings on val.")]
Markdown = Annotated[bool, Option("--markdown", help="Print a Markdown table.")]


@app.command()
def init(
    directory: Path,
    preset: Annotated[str, Option(help="demo, paper or modern.")] = "demo",
    assignments: Assignments = None,
) -> None:
    """Make a new project, ready for `dvc repro`."""
    from orgtrl.commands.project import init_project

    init_project(directory, preset, assignments or [])
    typer.echo(f"Made {directory}. Run `dvc repro` in it.")


@app.command()
def configure(
    preset: Annotated[str | None, Option(help="demo, paper or modern.")] = None,
    assignments: Assignments = None,
) -> None:
    """Edit ./params.yaml in place, keeping its comments."""
    from orgtrl.commands import project

    project.configure(Path(), preset, assignments or [])


@app.command()
def caption(
    model: Annotated[str, Argument(help="A model folder, such as data/model, or a hub name.")],
    videos: Annotated[list[Path], Argument(help="Videos, or folders of them.")],
    as_json: Annotated[bool, Option("--json", help="Print the COCO results form.")] = False,
    n_best: Annotated[int, Option(min=1, help="Give this many captions, with scores.")] = 1,
    every: Annotated[
        float | None, Option(min=0.01, metavar="SECONDS", help="Caption window by window.")
    ] = None,
    style: Annotated[
        Literal["text", "vtt", "srt"], Option("--format", help="With --every: text, WebVTT or SRT.")
    ] = "text",
    explain: Annotated[
        Path | None, Option(metavar="FILE.html", help="Draw what the model attended to.")
    ] = None,
) -> None:
    """Caption videos with a trained model."""
    from orgtrl.commands.caption import caption_files

    if not caption_files(model, videos, "json" if as_json else style, n_best, every, explain):
        raise typer.Exit(1)


@app.command()
def score(
    predictions: Annotated[Path, Argument(help="Captions in the COCO results form.")],
    annotations: Annotated[Path, Argument(help="The dataset's file, or a folder of its files.")],
    dataset_format: Annotated[
        Literal["demo", "msvd", "msrvtt", "vatex", "table"], Option("--format")
    ],
) -> None:
    """Print BLEU-4, METEOR, ROUGE-L and CIDEr as JSON."""
    from orgtrl.evaluation.score import score_file

    typer.echo(json.dumps(score_file(predictions, annotations, dataset_format)))


@app.command()
def frames(
    video: Path, out_dir: Path, keyframes: Annotated[int, Option(min=1, max=1024)] = 28
) -> None:
    """Save a video's keyframes as PNG files."""
    from orgtrl.commands.frames import save_keyframes

    save_keyframes(video, out_dir, keyframes)


@app.command()
def compare(
    runs: Annotated[
        list[str],
        Argument(
            help="Git revisions, experiments, project folders or `workspace`. LABEL=a,b averages."
        ),
    ],
    split: Split = "test",
    markdown: Markdown = False,
) -> None:
    """Set runs against the first, with paired intervals."""
    from orgtrl.commands.compare import comparison, formatted, group_runs

    typer.echo(formatted(comparison(group_runs(runs), split), markdown))


@app.command()
def sweep(
    study: Literal["table4", "table5", "figure5"],
    seeds: Annotated[int, Option(min=1)] = 3,
    jobs: Annotated[int, Option(min=1, help="Experiments to run at once.")] = 1,
    markdown: Markdown = False,
) -> None:
    """Run one of the paper's ablations, and print its table."""
    from orgtrl.commands.compare import comparison, formatted
    from orgtrl.commands.sweep import run_study

    split = "val" if study == "figure5" else "test"  # that one chooses settings
    typer.echo(
        f"{split} split\n\n{formatted(comparison(run_study(study, seeds, jobs), split), markdown)}"
    )


@app.command()
def cache(clear: Annotated[bool, Option("--clear", help="Delete it all.")] = False) -> None:
    """Show or clear the side cache of features and checkpoints."""
    from orgtrl.commands.cache import clear_cache, describe_cache

    if clear:
        clear_cache()
    typer.echo("\n".join(describe_cache()))


def _hand_over_to_the_project() -> None:
    """A project's own copy of the package decides which params and presets it has."""
    copy = Path("orgtrl", "cli.py")
    is_project = copy.is_file() and Path("dvc.yaml").is_file()
    if sys.argv[1:2] in (["configure"], ["sweep"]) and is_project and not copy.samefile(__file__):
        start = "import sys; sys.path.insert(0, ''); from orgtrl.cli import main; main()"
        os.execv(sys.executable, [sys.executable, "-c", start, *sys.argv[1:]])


def main() -> None:
    _hand_over_to_the_project()
    sys.stdout.reconfigure(encoding="utf-8", errors="surrogateescape")  # type: ignore[union-attr]
    with without_traceback():
        app(prog_name="orgtrl")
