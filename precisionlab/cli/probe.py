from pathlib import Path

import click

from precisionlab.cli.options import PATH, finish, json_option


@click.command("probe")
@click.argument("folder", type=PATH, required=False)
@click.option("--out", type=PATH, help="The same as FOLDER.")
@click.option("--chip", default="ascend950", show_default=True, help="The device's chip.")
@json_option
def command(folder: Path | None, out: Path | None, chip: str, as_json: bool) -> None:
    """Write inputs that tell the primitive models apart into FOLDER (probe-kit), to be run on a device."""
    from precisionlab.device.probes import write_kit

    folder = folder or out or Path("probe-kit")
    kit = write_kit(folder, chip)
    text = (
        f"Wrote {len(kit.probes)} probes for {kit.chip} to {folder}.\n"
        f"Run them on the device as {folder / 'README.md'} says, then use `precisionlab calibrate`."
    )
    finish(text, {"folder": folder, **kit.model_dump()}, as_json=as_json)
