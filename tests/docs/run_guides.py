#!/usr/bin/env python3
"""Follows the guides as a reader would, in one folder, and compares the output with theirs.

usage: run_guides.py [--update] BUILD PAGE...

A code block whose first line is a comment with only a file's name is saved as that file. In a
`console` block, a line that starts with `$ ` is a command, and the lines after it are what it
prints. With --update, the pages are given what the commands print now.
"""

import difflib
import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

SOURCE = Path(__file__).resolve().parents[2]
BLOCK = re.compile(r"^```(\S+)\n(.*?)^```$", re.MULTILINE | re.DOTALL)
FILE_NAME = re.compile(r"(?://|#) (\S+\.\w+)\n")
# Times vary, and so does the number of HIP's calls, which poll.
VARYING = re.compile(r"[\d.]+ (sec|[mun]?s)\b|call \d+|\d+ calls|\d+ suppressed")


def steady(text: str) -> list[str]:
    return [" ".join(VARYING.sub("#", line).split()) for line in text.splitlines()]


class Reader:
    def __init__(self, build: Path, scratch: Path) -> None:
        checkout = scratch / "hsarr"
        checkout.mkdir()
        (checkout / "build").symlink_to(build)
        (checkout / "tests").symlink_to(SOURCE / "tests")
        self.folder = scratch / "work"
        self.folder.mkdir()
        path = f"{checkout}/build/bin:{os.environ['PATH']}"
        self.environment = {"HOME": str(scratch), "HSARR": str(checkout), "PATH": path}
        self.commands = 0
        self.mismatches = 0

    def run(self, command: str) -> str:
        self.commands += 1
        done = subprocess.run(
            ["sh", "-c", command],
            cwd=self.folder,
            env=self.environment,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            timeout=300,
        )
        # A guide prints each status that is not 0, so this line is in none of them.
        ending = f"(status {done.returncode})\n" if done.returncode != 0 else ""
        return done.stdout.replace(str(self.folder), "~/work") + ending

    def follow(self, block: re.Match[str]) -> str:
        language, text = block.groups()
        if name := FILE_NAME.match(text):
            path = self.folder / name.group(1)
            path.parent.mkdir(exist_ok=True)
            path.write_text(text)
        if language != "console":
            return block.group()
        transcript = ""
        for step in re.split(r"^\$ ", text, flags=re.MULTILINE)[1:]:
            command, _, shown = step.partition("\n")
            printed = self.run(command)
            if steady(printed) == steady(shown):
                printed = shown
            else:
                self.mismatches += 1
                lines = difflib.ndiff(shown.splitlines(), printed.splitlines())
                print(f"$ {command}", *lines, sep="\n")
            transcript += f"$ {command}\n{printed}"
        return f"```console\n{transcript}```"


def has_the_guides_hip() -> bool:
    return subprocess.check_output(["hipconfig", "--version"], text=True).startswith("5.2.")


def main(arguments: list[str]) -> int:
    updates = arguments[0] == "--update"
    build, *pages = (Path(word).resolve() for word in arguments[1 if updates else 0:])
    if not has_the_guides_hip():
        print("The guides show the calls and the allocations of HIP 5.2, and this is another.")
        return 77
    with tempfile.TemporaryDirectory() as scratch:
        reader = Reader(build, Path(scratch).resolve())
        for page in pages:
            text = BLOCK.sub(reader.follow, page.read_text())
            if updates:
                page.write_text(text)
    print(f"{reader.commands} commands ran, and {reader.mismatches} printed something else")
    return 0 if reader.commands > 0 and (updates or reader.mismatches == 0) else 1


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
