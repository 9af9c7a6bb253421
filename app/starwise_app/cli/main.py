"""Entry point. Command modules import their heavy dependencies inside each command."""

import sys
from typing import Annotated

import typer

from starwise.core import progress
from starwise.core.errors import StarwiseError
from starwise.core.home import Home
from starwise_app.cli import analysis, datasets, history, lists, operate, pipeline, results
from starwise_app.cli.output import print_message

app = typer.Typer(
    help="Bayesian ranks and explained recommendations from star ratings.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
for module in (pipeline, results, analysis, lists, history, datasets, operate):
    app.add_typer(module.app)


def _print_version(is_requested: bool) -> None:
    if is_requested:
        from importlib.metadata import version

        print(version("starwise"))
        raise typer.Exit


@app.callback()
def _apply_global_options(
    _: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Show the version.")
    ] = False,
) -> None:
    progress.enable_display()
    Home.locate().restrict_access()


def main() -> None:
    """Run the CLI. A known error prints no traceback, and sets the exit code."""
    try:
        app()
    except Exception as error:
        from starwise_flows.failures import explain_error

        cause = error if isinstance(error, StarwiseError) else explain_error(error, Home.locate())
        if not cause:
            raise
        print_message("\n".join([str(cause), *getattr(cause, "__notes__", [])]))
        sys.exit(cause.exit_code)
