"""The commands for a real device: check, probe and calibrate."""

from pathlib import Path
from typing import Any

import click

from precisionlab.cli import options as shared
from precisionlab.cli.command import Outcome, command
from precisionlab.cli.options import PATH
from precisionlab.views.view import View


@command("check", "Say whether a device's dump or its golden is wrong, and why.")
@click.argument("output")
@click.option("--op", "--kernel", "subject", help="What the device ran: an op, or FILE.py:NAME.")
@click.option("--input", "inputs", multiple=True, metavar="FILE", help="One for each operand.")
@click.option("--dtype", help="The type of the inputs whose files do not give one.")
@click.option("--shape", help="The shape of the flat inputs of that size, such as 8,4096.")
@click.option("--golden", metavar="FILE", help="What the test expected.")
@click.option("--peer", metavar="FILE", help="Another device's output, for the standards that use one.")
@click.option("--output-name", help="Which output this is, if the op has several.")
@shared.kernel_options
@shared.reference_option
@shared.chip_options
@click.option("--cores", type=int, default=64, show_default=True, help="The device's vector cores.")
@shared.limit_options
@click.option("--trust-printed", is_flag=True, help="Take printed inputs at their nearest values.")
@click.option("--html", type=PATH, help="Also write a page here.")
@shared.threads_option
def _check(
    output: str,
    subject: str | None,
    inputs: tuple[str, ...],
    reference: str | None,
    html: Path | None,
    **flags: Any,
) -> Outcome:
    """Say whether a device's OUTPUT or its golden is wrong, and why.

    Any file may be named as PATH[:TYPE][:SHAPE][:key=NAME], such as rstd.bin:fp32:8x1. An input may also
    be a number, a list such as [2,3], or none. OUTPUT may also be msprobe's dump.json, which names the ops
    and the inputs itself.

    Exits with 1 if anything is unexplained, or if a limit or standard that you gave fails.
    """
    from precisionlab.core.files import write_atomically
    from precisionlab.device.checking import check
    from precisionlab.device.dump_index import check_index
    from precisionlab.io.msprobe import Index
    from precisionlab.suite.report.commands import check_view
    from precisionlab.suite.report.folder import require_other_file
    from precisionlab.suite.sources import Sources
    from precisionlab.views.html import as_page

    if html is not None:
        require_other_file(html, [output, subject, reference, *inputs, *shared.named_files(flags)])
    sources = Sources()
    chip, limits = shared.pop_chip(flags), shared.pop_limits(flags)
    judging: dict[str, Any] = {
        "chip": chip,
        "standards": limits.pop("standard", ()),
        "limits": limits if limits.keys() - {"region", "allow"} else None,
        "progress": None,
        "threads": flags.pop("threads"),
    }
    if subject is None and output.lower().endswith(".json"):
        if inputs or reference or any(flags.values()):
            raise click.UsageError(
                "dump.json describes its own calls; give only the chip, limits and standards"
            )
        calls = Index(Path(output))
        if html is not None:
            require_other_file(html, [calls.folder / html.name])
        index = check_index(calls, **judging)
        if html is not None:
            write_atomically(html, as_page(index.view()))
        return Outcome(index.view(), index.to_data(), index.status)
    if subject is None or not inputs:
        raise click.UsageError(f"Missing option '{'--input' if subject else '--op'}'.")
    kernel = sources.subject(subject, shared.pop_options(flags), flags.pop("subject_as"))
    exact = sources.reference(reference, flags.pop("reference_as"))
    checked = check(output, kernel, inputs, reference=exact, **judging, **flags)
    if html is not None:
        write_atomically(html, as_page(check_view(checked, 16)))
    data = {"format": "precisionlab-check", **checked.explanation.to_data()}
    data |= {"files": checked.files, "warnings": checked.warnings}
    return Outcome(check_view(checked, 5), data, int(not checked.explanation.passed))


@command("probe", "Write inputs that tell the primitive models apart on a device.")
@click.argument("folder", type=PATH, required=False)
@click.option("--out", type=PATH, help="The same as FOLDER.")
@click.option("--chip", default="ascend950", show_default=True, help="The device's chip.")
def _probe(folder: Path | None, out: Path | None, chip: str) -> Outcome:
    """Write inputs that tell the primitive models apart into FOLDER (probe-kit), to be run on a device."""
    from precisionlab.device.probes import write_kit

    folder = folder or out or Path("probe-kit")
    kit = write_kit(folder, chip)
    wrote = f"Wrote {len(kit.probes)} probes for {kit.chip} to {folder}."
    how = f"Run them on the device as {folder / 'README.md'} says, then use `precisionlab calibrate`."
    return Outcome(View("", wrote, how), {"folder": folder, **kit.model_dump()})


@command("calibrate", "Fit a calibration to a device's outputs for those inputs.")
@click.argument("folder", type=PATH)
@click.option("--out", type=PATH, help="The calibration to write.  [default: FOLDER/calibration.json]")
@click.option("--chip", help="The device's chip.  [default: the one that the kit was written for]")
def _calibrate(folder: Path, out: Path | None, chip: str | None) -> Outcome:
    """Rank the primitive models on the outputs in a probe kit's FOLDER, and write a calibration.

    Exits with 1 if no model fits some primitive. The captured results are written all the same.
    """
    from precisionlab.device.fitting import fit
    from precisionlab.suite.report.calibration import fit_data, fit_view
    from precisionlab.suite.report.folder import require_other_file

    found, path = fit(folder, chip), out or folder / "calibration.json"
    require_other_file(path, [folder / "probes.json", *folder.glob("inputs/*"), *folder.glob("outputs/*")])
    found.calibration.save(path)
    return Outcome(fit_view(found, path), fit_data(found, path), int(None in found.models.values()))
