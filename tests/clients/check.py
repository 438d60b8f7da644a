"""Checks programs on one ROCm: check.py LABEL HSARR BUILD TABLE own|all [PATTERN].

BUILD has the stand-in and our own programs; `all` adds those that Debian packages.
It adds a row to the file TABLE for each program whose name matches, and exits 1 if any is wrong.
What each step printed, with its command, and the logs stay in BUILD/clients/NAME.
"""

import os
import re
import shlex
import shutil
import signal
import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from programs import Program, Words, own_programs, packaged_programs, python
from suites import Suite, all_suites, environment

REPLAYS = 3
SECONDS_FOR_A_STEP = 300
TIMED = ("llama.cpp", "clpeak")
TIMED_RUNS = 5
OK = "ok"
COLUMNS = ("ROCm", "program", "simulator", "record", f"{REPLAYS} replays", "diff", "seconds")
# The real ROCr writes this into a program's standard error. A replay does not load it.
ROCRS_OWN = r"(Warning: Resource leak detected by SharedSignalPool, \d+ Signals leaked\.\n)"
ROW = "{:<7}{:<32}{:<14}{:<14}{:<14}{:<12}{:>7}"


@dataclass(frozen=True)
class Outcome:
    status: int | None  # None if it had to be stopped
    out: str
    err: str


def masked(text: str, patterns: Words) -> str:
    """The text without what the patterns' groups match."""

    def mask(match: re.Match[str]) -> str:
        kept, end = [], match.start()
        for group in range(1, len(match.groups()) + 1):
            kept.append(match.string[end:match.start(group)])
            end = match.end(group)
        return "".join([*kept, match.string[end:match.end()]])

    for pattern in patterns:
        text = re.sub(pattern, mask, text)
    return text


class Check:
    """The steps for one program. Each returns OK, or a word for what is wrong."""

    def __init__(self, build: Path, name: str) -> None:
        self.build = build
        self.home = build / "clients"
        self.folder = self.home / name
        shutil.rmtree(self.folder, ignore_errors=True)
        self.folder.mkdir(parents=True)

    def run(self, step: str, command: Words) -> Outcome:
        out, err = self.folder / f"{step}.out", self.folder / f"{step}.err"
        (self.folder / f"{step}.command").write_text(shlex.join(command) + "\n")
        with out.open("wb") as stdout, err.open("wb") as stderr:
            child = subprocess.Popen(
                command, stdin=subprocess.DEVNULL, stdout=stdout, stderr=stderr, cwd=self.home,
                env=os.environ | {"HOME": str(self.home)}, start_new_session=True)
        status = None
        try:
            status = child.wait(SECONDS_FOR_A_STEP)
        except subprocess.TimeoutExpired:
            pass
        finally:
            if status is None:
                os.killpg(child.pid, signal.SIGKILL)
                child.wait()
        return Outcome(status, *(file.read_text(errors="backslashreplace") for file in (out, err)))

    def standin(self, gpus: int) -> Words:
        return [str(self.build / "fixtures/kfd_standin/with-standin"), "--gpus", str(gpus),
                *([] if self.folder.name.startswith("hip-") else ["--skip-kernels"]), "--"]


def judge(outcome: Outcome, statuses: tuple[int | None, ...], proof: str = "") -> str:
    if outcome.status is None:
        return "TIMEOUT"
    if outcome.status not in statuses:
        return f"STATUS {outcome.status}"
    if "hsarr: " in outcome.err:
        return "WARNING"
    return OK if re.search(proof, outcome.out + outcome.err) else "UNFINISHED"


class ProgramCheck(Check):
    def __init__(self, hsarr: str, build: Path, program: Program) -> None:
        super().__init__(build, program.name)
        self.hsarr = hsarr
        self.program = program
        self.mode = ["--exact"] if program.racy else []
        self.suppress = ["--suppress", str(program.suppress)] if program.suppress else []

    def log(self, name: str) -> str:
        return str(self.folder / f"{name}.hsarr")

    def prepare(self) -> bool:
        if self.program.needs is None or (self.home / self.program.needs[0]).exists():
            return True
        return self.run("prepare", self.program.needs[1]).status == 0

    def simulate(self) -> str:
        program = self.program
        machine = ["--machine", "mi250x"] if program.gpus > 1 else []
        command = [self.hsarr, "run", *machine, "--", *(program.simulated or program.command)]
        return judge(self.run("simulator", command), program.statuses, program.proof)

    def record(self, name: str) -> Outcome:
        return self.run(name, [*self.standin(self.program.gpus), self.hsarr, "record", *self.mode,
                               "-o", self.log(name), "--", *self.program.command])

    def replay(self, recorded: Outcome) -> str:
        def shown(outcome: Outcome) -> list[str]:
            timings = self.program.timings
            return [masked(outcome.out, timings), masked(outcome.err, [*timings, ROCRS_OWN])]

        command = [self.hsarr, "replay", "--strict", *self.mode, *self.suppress, self.log("first"),
                   "--", *self.program.command]
        for number in range(1, REPLAYS + 1):
            replayed = self.run(f"replay-{number}", command)
            if (verdict := judge(replayed, (recorded.status,))) != OK:
                return verdict
            if shown(replayed) != shown(recorded):
                return "OUTPUT"
        return OK

    def diff(self, recorded: Outcome) -> str:
        if (verdict := judge(self.record("second"), (recorded.status,))) != OK:
            return verdict
        compared = self.run("diff", [self.hsarr, "diff", *self.suppress, self.log("first"),
                                     self.log("second")])
        return "DIFFERS" if compared.status == 1 else judge(compared, (0,))

    def recorded_to_live(self) -> float:
        """The ratio of the least elapsed times, over runs that take turns."""
        def seconds(job: Callable[[], Outcome]) -> float:
            started = time.monotonic()
            job()
            return time.monotonic() - started

        live = partial(self.run, "live", [*self.standin(self.program.gpus), *self.program.command])
        pairs = [(seconds(partial(self.record, "timed")), seconds(live)) for _ in range(TIMED_RUNS)]
        return min(pair[0] for pair in pairs) / min(pair[1] for pair in pairs)

    def cells(self) -> Words:
        if not self.prepare():
            return ["NOT MADE", "-", "-", "-"]
        simulated = self.simulate()
        recorded = self.record("first")
        verdict = judge(recorded, self.program.statuses, self.program.proof)
        if verdict not in (OK, "WARNING"):
            return [simulated, verdict, "-", "-"]
        return [simulated, verdict, self.replay(recorded),
                "-" if self.program.racy else self.diff(recorded)]


def program_cells(hsarr: str, build: Path, program: Program) -> Words:
    check = ProgramCheck(hsarr, build, program)
    cells = check.cells()
    if program.name in TIMED and cells[1] == OK:
        cells[1] = f"{OK} {check.recorded_to_live():.2f}x"
    return cells


def suite_cells(hsarr: str, build: Path, suite: Suite, machine: str | None) -> Words:
    """On the default machine it is also emulated and replayed."""
    check = Check(build, f"{machine or 'suite'}-{suite.name}")
    simulator = [hsarr, "run", *(["--machine", machine] if machine else [])]
    command = suite.command(lambda words: check.run("choose", [*simulator, "--", *words]).out)
    log = str(check.folder / "emulated.hsarr")

    def step(name: str, launcher: Words) -> str:
        outcome = check.run(name, [*environment(check.home), *launcher, "--", *command])
        passed, count = suite.counts(outcome.out)
        verdict = judge(outcome, (0,)) if passed == count > 0 else "FAILED"
        return f"{verdict} {passed}/{count}"

    simulated = step("simulator", [*simulator, "--execute"])
    if machine:
        return [simulated, "-", "-", "-"]
    suppress = ["--suppress", str(suite.suppress)] if suite.suppress else []
    return [simulated, step("record", [hsarr, "record", "--emulate", "-o", log]),
            step("replay", [hsarr, "replay", "--strict", *suppress, log]), "-"]


def token_cells(hsarr: str, build: Path) -> Words:
    """llama.cpp must give the tokens that its own CPU back end gives.

    The weights are singles. With halves the back ends round apart, and random weights give ties.
    """
    check = Check(build, "suite-llama.cpp")
    check.run("prepare", python("make_model.py", "single.gguf", "float32"))
    log = str(check.folder / "emulated.hsarr")

    def generate(name: str, launcher: Words, layers: str = "99") -> Outcome:
        return check.run(name, [hsarr, *launcher, "--", "llama-simple", "-m", "single.gguf",
                                "-n", "32", "-ngl", layers, "the quick brown fox"])

    expected = generate("cpu", ["run", "--machine", "cpu-only"], "0")
    cells = []
    for launcher in (["run", "--execute"], ["record", "--emulate", "-o", log],
                     ["replay", "--strict", log]):
        outcome = generate(launcher[0], launcher)
        verdict = judge(outcome, (0,), r"(?s)ROCm0 compute buffer.*decoded 32 tokens")
        cells.append(verdict if outcome.out == expected.out else "OUTPUT")
    return [*cells, "-"]


def conformance_cells(build: Path) -> Words:
    """The suite writes down ROCr's answers, and then holds the simulator to them."""
    check = Check(build, "conformance")
    script = [str(Path(__file__).resolve().parents[1] / "conformance/run"), str(build)]
    statuses = [check.run(side, [*script, side]).status for side in ("rocr", "simulator")]
    real, simulated = (OK if status == 0 else f"STATUS {status}" for status in statuses)
    return [simulated, real, "-", "-"]


def headers_cells(build: Path) -> Words:
    """Our data on this release, against its real headers."""
    command = [str(build / "tests/api/api_test")]
    return [judge(Check(build, "headers").run("test", command), (0,), "RealHeaders"), "-", "-", "-"]


def main(label: str, hsarr: str, build: Path, table: Path, which: str, pattern: str = "") -> int:
    def add(*cells: str) -> None:
        print(ROW.format(*cells), file=sys.stderr, flush=True)
        with table.open("a") as file:
            print(ROW.format(*cells), file=file)

    rows: dict[str, Callable[[], Words]] = {"headers": partial(headers_cells, build),
                                            "conformance": partial(conformance_cells, build)}
    for program in own_programs(build) + (packaged_programs(label) if which == "all" else []):
        rows[program.name] = partial(program_cells, hsarr, build, program)
    if which == "all":
        rows["suite-llama.cpp"] = partial(token_cells, hsarr, build)
        for machine, suite in all_suites(label):
            rows[f"{machine or 'suite'}-{suite.name}"] = partial(suite_cells, hsarr, build, suite,
                                                                 machine)

    right = True
    for name, cells_of in rows.items():
        if not re.search(pattern, name):
            continue
        if not table.exists():
            add(*COLUMNS)
        started = time.monotonic()
        cells = cells_of()
        add(label, name, *cells, f"{time.monotonic() - started:.0f}")
        right = right and {cell.split()[0] for cell in cells} <= {OK, "-"}
    return 0 if right else 1


if __name__ == "__main__":
    sys.exit(main(sys.argv[1], sys.argv[2], Path(sys.argv[3]), Path(sys.argv[4]), *sys.argv[5:]))
