"""The commands and their options."""

from importlib.metadata import version
from typing import Annotated, Literal

import typer
from typer import Argument, Option

from atlas.cli import commands, doctor, labelled, labelling, shipping
from atlas.cli.settings import Request
from atlas.config import TaskName
from atlas.corpora.roles import ROLES, parse_columns
from atlas.limits import FEWEST_SAMPLED

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)

Profile = Annotated[
    str | None,
    Option(
        metavar="NAME",
        help="cpu, workstation, slurm or a Snakemake profile's folder. The default is workstation "
        "where PyTorch can use a GPU, else cpu.",
    ),
]
DryRun = Annotated[bool, Option("--dry-run", help="Show the jobs, and run none.")]
AsJson = Annotated[bool, Option("--json", help="Print just a JSON list of the records.")]


def _show_version(asked: bool) -> None:
    if asked:
        print(version("audio-atlas"))
        raise typer.Exit


@app.callback()
def top(
    _: Annotated[
        bool, Option("--version", callback=_show_version, help="Show the version.")
    ] = False,
) -> None:
    """Find which layer of a frozen audio encoder to read for your own audio."""


@app.command("audit", help="Select, then run the depth study and audit the layer.")
@app.command("select", help="Say which layer to read, what that gains, and how sure it is.")
def add(
    context: typer.Context,
    audio: Annotated[str, Argument(metavar="AUDIO", help="A folder, or a table of clips.")],
    *,
    encoders: Annotated[
        list[str] | None,
        Option(
            "--encoder",
            "-e",
            metavar="ENCODER",
            help="A preset, a Hugging Face id or a folder; NAME=ENCODER names it. Repeat for more. "
            "The default is those that have run on this dataset in DIR.",
        ),
    ] = None,
    output: Annotated[str, Option("--output", "-o", metavar="DIR", help="The results folder.")],
    adapter: Annotated[
        str | None,
        Option(
            metavar="FILE.py:CLASS",
            help="Your own adapter, for the encoders of no tuned family. MODULE:CLASS works too.",
        ),
    ] = None,
    trust_remote_code: Annotated[
        bool,
        Option("--trust-remote-code", help="Let these encoders' own code run. Read it first."),
    ] = False,
    revision: Annotated[
        str | None, Option(metavar="NAME", help="A branch, tag or commit of the one encoder.")
    ] = None,
    name: Annotated[str | None, Option(metavar="DATASET", help="The dataset's name.")] = None,
    label: Annotated[str | None, Option(metavar="COLUMN", help="The column of labels.")] = None,
    columns: Annotated[
        list[str] | None,
        Option(
            "--column",
            metavar="ROLE=NAME",
            help=f"The column that has a role: {', '.join(ROLES)}. Repeat for more.",
        ),
    ] = None,
    task: Annotated[
        TaskName | None,
        Option(help="Needed only where the data could mean several."),
    ] = None,
    precision: Annotated[
        Literal["mixed", "float32"] | None,
        Option(help="mixed, the default, uses bfloat16 where the hardware has it."),
    ] = None,
    whisper_window: Annotated[
        Literal["padded", "trimmed"] | None,
        Option(help="padded is the default. trimmed is far faster, and can move the best layer."),
    ] = None,
    max_seconds: Annotated[
        float | None, Option(metavar="S", help="Read only the first S seconds of each clip.")
    ] = None,
    max_clips: Annotated[
        int | None,
        Option(
            metavar="N",
            min=FEWEST_SAMPLED,
            help="Answer from a sample of N clips, or of N recordings with events. The same "
            "command without it reads the whole corpus, and reuses the work.",
        ),
    ] = None,
    tune: Annotated[
        bool | None,
        Option(help="Also choose a richer head on validation, for the export. DIR remembers it."),
    ] = None,
    assignments: Annotated[
        list[str] | None,
        Option("--set", metavar="KEY=VALUE", help="Any config key, as in probe.folds=3."),
    ] = None,
    profile: Profile = None,
    dry_run: DryRun = False,
    as_json: AsJson = False,
) -> None:
    request = Request(
        audio=audio,
        encoders=encoders or (),
        output=output,
        adapter=adapter,
        trust_remote_code=trust_remote_code,
        revision=revision,
        name=name,
        label=label,
        columns=parse_columns(columns or ()),
        task=task,
        max_seconds=max_seconds,
        max_clips=max_clips,
        precision=precision,
        tune=tune,
        whisper_window=whisper_window,
        assignments=assignments or (),
    )
    request = labelled.with_labels(request, dry_run)
    commands.add(str(context.info_name), request, profile, dry_run, as_json)


@app.command()
def run(
    configfile: Annotated[str, Option(metavar="FILE", help="Names the encoders and datasets.")],
    words: Annotated[
        list[str] | None,
        Argument(
            metavar="[TARGET] [-- SNAKEMAKE ARGS]", help="TARGET is select, or audit, the default."
        ),
    ] = None,
    profile: Profile = None,
    dry_run: DryRun = False,
    as_json: AsJson = False,
) -> None:
    """Run every encoder of a config file on every dataset of it."""
    words = words or []
    target = words.pop(0) if words and not words[0].startswith("-") else "audit"
    commands.run(target, configfile, words, profile, dry_run, as_json)


@app.command("check-adapter")
def check(
    adapter: Annotated[str, Argument(metavar="ADAPTER", help="FILE.py:CLASS or MODULE:CLASS.")],
    encoder: Annotated[
        str,
        Option("--encoder", "-e", metavar="ENCODER", help="A Hugging Face id or a folder."),
    ],
    revision: Annotated[str | None, Option(metavar="NAME", help="A branch, tag or commit.")] = None,
    device: Annotated[str, Option(metavar="NAME", help="auto, cpu, cuda or cuda:N.")] = "auto",
) -> None:
    """Run the conformance suite on your own adapter, with one checkpoint."""
    from atlas.encoders.conformance import check_adapter

    for name in check_adapter(adapter, encoder, revision=revision, device=device):
        print(f"Passed: {name}")


app.command()(labelling.suggest)
app.command()(shipping.export)
app.command()(shipping.embed)
app.command()(shipping.detect)
app.command()(doctor.doctor)
