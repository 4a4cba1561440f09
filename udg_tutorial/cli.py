"""The ``udg`` command. Each subcommand imports what it needs, so that ``--help`` is quick."""

import ast
import sys
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

from udg_tutorial.errors import UdgError, require

app = typer.Typer(
    help="Train and compare methods for learning under domain shift.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)

WIDEST_TABLE = 8
Device = Annotated[str, Option(help="auto, cpu or cuda.")]
Precision = Annotated[str, Option(help="auto, fp32, bf16 or fp16.")]


def _parse_settings(assignments: list[str]) -> dict[str, Any]:
    settings = {}
    for assignment in assignments:
        name, equals, text = assignment.partition("=")
        require(bool(equals), f"--set takes NAME=VALUE, not {assignment!r}.")
        try:
            settings[name] = ast.literal_eval(text)
        except (ValueError, SyntaxError):
            settings[name] = text
    return settings


@app.command()
def train(
    method: Annotated[str, Argument(help="A method from 'udg list'.")],
    data: Annotated[str, Argument(help="A data set's name, a folder, a zip or a parquet file.")],
    target: Annotated[list[str], Option(help="The domain to test on. May be repeated.")],
    source: Annotated[
        list[str] | None,
        Option(help="A domain to train on. May be repeated; all the others by default."),
    ] = None,
    open_domain: Annotated[
        list[str] | None,
        Option("--open", help="A domain to test on and never to adapt to. May be repeated."),
    ] = None,
    backbone: Annotated[str, Option(help="A backbone from 'udg list'.")] = "cnn",
    size: Annotated[int, Option(help="The side of the images, in pixels.")] = 32,
    batch_size: Annotated[int | None, Option(help="Images in a step, over all domains.")] = None,
    steps: Annotated[
        int | None, Option(help="Steps of each stage; in UDG, of pretraining.")
    ] = None,
    label_fraction: Annotated[
        float | None,
        Option(help="The share of source labels to use: 0.05 after pretraining, otherwise all."),
    ] = None,
    seed: Annotated[int, Option(help="Decides the split, the weights and the batches.")] = 0,
    out: Annotated[
        Path | None, Option(help="The run's folder; one under runs/ by default.")
    ] = None,
    setting: Annotated[
        list[str] | None,
        Option(
            "--set",
            metavar="NAME=VALUE",
            help="Any other setting, such as learning_rate=0.01. May be repeated.",
        ),
    ] = None,
    symbols: Annotated[
        bool,
        Option(
            "--symbols", help="The images are digits or letters: never mirror or crop them tightly."
        ),
    ] = False,
    adapt: Annotated[
        bool,
        Option("--adapt", help="Let mmd, coral or dann see the target's images, without labels."),
    ] = False,
    device: Device = "auto",
    precision: Precision = "auto",
) -> None:
    """Train one model, score it on the target, and save it with a report.

    Repeat the command to resume an interrupted run.
    """
    from udg_tutorial.data.loading import load
    from udg_tutorial.data.splits import compound_split, da_split, dg_split, udg_split
    from udg_tutorial.methods import find_method
    from udg_tutorial.training import runs
    from udg_tutorial.training.stages import changes_by_stage

    kind, given = find_method(method), {"steps": steps, "batch_size": batch_size}
    settings = _parse_settings(setting or [])
    settings |= {name: value for name, value in given.items() if value is not None}
    changes_by_stage(kind, settings)  # a mistake should not have to wait for a long load
    require(kind.adapts or not adapt, f"{method} makes no use of a target's images: drop --adapt.")
    adapting = adapt or kind.setting in ("da", "ocda")
    require(label_fraction is None or not adapting, "Adapting takes all the labels of the sources.")
    require(adapting or not open_domain, f"{method} adapts to nothing: use --target, not --open.")
    domains = load(data, size)
    domains.symbols |= symbols
    if open_domain or kind.setting == "ocda":
        split = compound_split(domains, target, source, seed, open_domain or ())
    elif label_fraction is None:
        splitters = {"dg": dg_split, "da": da_split, "udg": udg_split}
        split = splitters["da" if adapt else kind.setting](domains, target, source, seed)
    else:
        split = udg_split(domains, target, source, seed, label_fraction)
    title = f"{method}-adapted" if adapt else method
    folder = out or Path(
        "runs", "-".join([title, Path(data).resolve().stem, *target, f"seed{seed}"])
    )
    run = runs.train(
        kind, split, out=folder, backbone=backbone, device=device, precision=precision, **settings
    )

    print(f"initial weights: {run.stages[0].initial_weights}")
    for name, value in run.source_accuracy.items():
        print(f"source {name}: {value:.1f}% of its held-out images")
    for name in (domain.name for domain in split.test):
        score = f"{run.accuracy[name]:.1f}%" if name in run.accuracy else "no labels, so no score"
        print(f"{'open' if name in (open_domain or ()) else 'target'} {name}: {score}")
    print(f"Saved the model and its report in {folder}")


@app.command()
def reproduce(
    experiment: Annotated[str, Argument(help="An experiment from 'udg list'.")],
    scale: Annotated[str, Option(help="small or, where offered, paper (needs a GPU).")] = "small",
    out: Annotated[
        Path | None, Option(help="The record's folder; a new one runs everything afresh.")
    ] = None,
    method: Annotated[list[str] | None, Option(help="Only this method. May be repeated.")] = None,
    target: Annotated[list[str] | None, Option(help="Only this target. May be repeated.")] = None,
    seed: Annotated[list[int] | None, Option(help="Only this seed. May be repeated.")] = None,
    device: Device = "auto",
    precision: Precision = "auto",
) -> None:
    """Run what an experiment's record still lacks, and print its table."""
    from udg_tutorial.experiments import reproduction, tables

    rows = reproduction.reproduce(
        experiment,
        scale,
        out=out,
        methods=method or (),
        targets=target or (),
        seeds=seed or (),
        device=device,
        precision=precision,
    )
    print("Measured: accuracy on the target (%), mean ± standard deviation over seeds")
    table = tables.summary(rows)
    upright = table.T if len(table.columns) > WIDEST_TABLE else table
    print(upright.to_string(), tables.caption(rows), sep="\n\n")
    if (paper := tables.published(experiment)) is not None:
        print("\nPublished, with the authors' own networks and schedules")
        print(paper.to_string())


@app.command("list")
def list_names() -> None:
    """Show the methods, data sets, backbones and experiments."""
    from udg_tutorial.data.loading import data_sets
    from udg_tutorial.experiments.reproduction import EXPERIMENTS
    from udg_tutorial.methods import METHODS
    from udg_tutorial.nets.backbones import BACKBONES, TIMM_BACKBONES

    sections = {
        "Methods": {name: f"[{kind.setting}] {kind.__doc__}" for name, kind in METHODS.items()},
        "Data sets": data_sets(),
        "Backbones": {name: summary for name, (_, summary) in BACKBONES.items()} | TIMM_BACKBONES,
        "Experiments": {name: experiment.summary for name, experiment in EXPERIMENTS.items()},
    }
    for title, entries in sections.items():
        print(title, *(f"  {name:<19}{text}" for name, text in entries.items()), sep="\n")


def main() -> None:
    """Run the command, and report a user's mistake without a traceback."""
    try:
        app()
    except (UdgError, OSError) as error:
        sys.exit(f"Error: {error}")
