"""Does what a page of the manual tells its reader to do, in the current folder."""

import ast
import contextlib
import io
import re
import shlex
import subprocess
from pathlib import Path
from typing import NamedTuple

from suite_tools import lab


class Block(NamedTuple):
    language: str
    code: str
    lead: str
    """The prose between the block before and this one."""

    @property
    def file(self):
        """The file that the reader is to save or edit: the prose ends in "as `NAME`:" or "in `NAME`:"."""
        named = re.search(r"\b(?:as|in) `(\w+\.\w+)`:\s*$", self.lead)
        return Path(named[1]) if named else None


def blocks(page):
    found = re.findall(r"(.*?)^```(\w+)\n(.*?)^```", page.read_text("utf-8"), re.MULTILINE | re.DOTALL)
    return [Block(language, code, lead) for lead, language, code in found]


def run_cell(source, script, names):
    """As Jupyter does, it shows the value of a last expression. From a file, so that blame can quote it."""
    script.write_text(source, encoding="utf-8")
    *body, last = ast.parse(source).body
    with contextlib.redirect_stdout(io.StringIO()) as printed:
        exec(compile(ast.Module(body, []), script, "exec"), names)
        if not isinstance(last, ast.Expr):
            exec(compile(ast.Module([last], []), script, "exec"), names)
        elif (value := eval(compile(ast.Expression(last.value), script, "eval"), names)) is not None:
            print(repr(value))
    return printed.getvalue()


def run_commands(source):
    """Each must succeed, unless its comment gives another exit status. Gives the output of the last."""
    for line in source.replace("\\\n", "").splitlines():
        program, *words = shlex.split(line, comments=True)
        status = re.search(r"# exit status (\d)", line)
        if program == "precisionlab":
            output = lab(*words, status=int(status[1]) if status else 0).stdout
        else:
            assert program == "git"
            author = ["-c", "user.name=reader", "-c", "user.email=reader@example.com"]
            output = subprocess.check_output([program, *author, *words], text=True)
    return output


def edit(file, diff):
    old, new = ("".join(re.findall(rf"^\{sign}(.*\n)", diff, re.MULTILINE)) for sign in "-+")
    text = file.read_text("utf-8")
    assert text.count(old) == 1
    file.write_text(text.replace(old, new), encoding="utf-8")


def follow(page, *, is_tutorial):
    """Yields each output that the page shows, with the real one. Outside a tutorial, only Python runs."""
    names, output = {"__name__": "example"}, None
    for number, block in enumerate(blocks(page)):
        if block.language == "text" and output is not None and not block.lead.strip():
            yield block.code, output
        output = None
        if is_tutorial and block.language == "diff":
            edit(block.file, block.code)
        elif is_tutorial and block.file:
            block.file.write_text(block.code, encoding="utf-8")
        elif is_tutorial and block.language == "sh":
            output = run_commands(block.code)
        elif block.language == "python":
            output = run_cell(block.code, Path.cwd() / f"example_{number}.py", names)


def is_excerpt(shown, output):
    """`...` stands for anything that the page leaves out. Spaces at the ends of a line do not count."""
    shown, output = (re.sub(r" *\n *", "\n", f"\n{text.strip()}\n") for text in (shown, output))
    return re.search(
        ".*".join(map(re.escape, shown.replace("\n...\n", "\n...").split("..."))), output, re.DOTALL
    )
