from pathlib import Path

import click

from precisionlab.cli.options import PATH, finish, json_option


@click.command("init")
@click.argument("folder", type=PATH, default=".")
@json_option
def command(folder: Path, as_json: bool) -> None:
    """Write a starter suite, a kernel and a nightly GitHub Actions workflow into FOLDER."""
    from precisionlab.suite.scaffold import NEXT_STEPS, write_starter

    paths = write_starter(folder)
    finish(
        "\n".join([*(f"Wrote {path}" for path in paths), "", NEXT_STEPS]), {"files": paths}, as_json=as_json
    )
