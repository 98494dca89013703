"""The CLI's entry point. Commands import their dependencies when they run, which keeps `--help` fast."""

import typer

from topicd.app.cli.commands import admin, corrections, infer, insights, manage, query, train

cli = typer.Typer(
    help="Topic modelling, by command or as a REST service. Start with `topicd train FILE`. "
    "Settings come from TOPICD_* environment variables.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 120},
)
for module in (train, query, insights, infer, manage, corrections, admin):
    cli.add_typer(module.commands)
