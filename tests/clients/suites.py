"""Self-checking suites, whose own verdicts judge the interpreter and then a replay.

Cases are chosen by their size alone, evenly from all that are small enough.
"""

import csv
import math
import re
import subprocess
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from programs import GTEST, HERE, Words, packaged, python

Item = TypeVar("Item")


def evenly(items: Sequence[Item], count: int) -> list[Item]:
    count = min(count, len(items))
    return [items[(2 * i + 1) * len(items) // (2 * count)] for i in range(count)]


def product_of(numbers: Words) -> int:
    return math.prod(max(1, int(number)) for number in numbers)


def gtest_counts(output: str) -> tuple[int, int]:
    """Skipped cases count as neither passed nor failed. A crash fails all that are left."""
    def number(pattern: str) -> int:
        found = re.search(pattern, output)
        return int(found[1]) if found else 0

    return (number(r"\[  PASSED  \] (\d+) test"),
            number(r"Running (\d+) test") - number(r"\[  SKIPPED \] (\d+) test"))


def ggml_counts(output: str) -> tuple[int, int]:
    found = re.search(r"(\d+)/(\d+) tests passed", output)
    return (int(found[1]), int(found[2])) if found else (0, 0)


@dataclass(frozen=True)
class Suite:
    name: str
    # From a function that gives what a command prints on the simulator.
    command: Callable[[Callable[[Words], str]], Words]
    # Of the cases that passed, and of all.
    counts: Callable[[str], tuple[int, int]] = gtest_counts
    suppress: Path | None = None


def rocblas(ask: Callable[[Words], str]) -> Words:
    ask(python("pick_rocblas_cases.py", packaged("share/librocblas*-tests/data/rocblas_gtest.data"),
               "rocblas-small.data", "small"))
    return [packaged("libexec/rocm/librocblas*-tests/rocblas-test"), "--data", "rocblas-small.data",
            *GTEST]


def rocfft(ask: Callable[[Words], str]) -> Words:
    program = [packaged("libexec/rocm/librocfft*-tests/rocfft-test"), "--seed", "1"]
    small: list[str] = []
    suite = ""
    for line in ask([*program, "--gtest_list_tests"]).splitlines():
        suite = suite if line.startswith(" ") else line
        size = re.search(r"^  (\S*_len_([\d_]+)_[a-z]\S*_batch_(\d+)\S*)", line)
        if size and re.fullmatch(r"(pow|prime|mix|radX)\w+/accuracy_test\.", suite):
            if product_of([*size[2].split("_"), size[3]]) <= 4096:
                small.append(suite + size[1])
    return [*program, "--gtest_filter=" + ":".join(evenly(small, 24)), *GTEST]


def ggml(ask: Callable[[Words], str]) -> Words:
    program = [packaged("libexec/*/ggml/test-backend-ops"), "-b", "ROCm0"]
    small: dict[str, list[str]] = {}
    for row in csv.DictReader(ask([*program, "support", "--output", "csv"]).splitlines()):
        size = product_of(re.findall(r"(?<=[=\[,])\d+(?=[,\]]|$)", row["op_params"]))
        if row["supported"] == "1" and size <= 1 << 22:
            small.setdefault(row["op_name"], []).append(f"{row['op_name']}({row['op_params']})")
    counts = {"MUL_MAT": 60}
    cases = [case for name, found in small.items() for case in evenly(found, counts.get(name, 3))]
    return [*program, "-o", ",".join(cases)]


def whole(pattern: str, cases: str = "*") -> Callable[[Callable[[Words], str]], Words]:
    return lambda _: [packaged(pattern), f"--gtest_filter={cases}", *GTEST]


def environment(home: Path) -> Words:
    """What goes before hsarr. rocRAND and rocFFT upload heap bytes that they never set, and rocFFT
    would compile its kernels again in each step."""
    library = home / "fixed_seeds.so"
    if not library.exists():
        subprocess.run(["c++", "-shared", "-fPIC", HERE / "fixed_seeds.cpp", "-o", library],
                       check=True)
    return ["env", f"LD_PRELOAD={library}", "MALLOC_PERTURB_=1",
            "GLIBC_TUNABLES=glibc.malloc.tcache_count=0", f"ROCFFT_RTC_CACHE_PATH={home}/rocfft.db"]


def all_suites(rocm: str) -> list[tuple[str | None, Suite]]:
    """Each with the simulated machine that it is for, unless that is the default."""
    rocrand_padding = None if rocm.startswith("6") else HERE / "rocrand.suppress"
    suites = [
        Suite("rocblas", rocblas),
        Suite("rocfft", rocfft, suppress=HERE / "rocfft.suppress"),
        Suite("ggml", ggml, ggml_counts),
        *(Suite(f"rocrand-{name}",
                whole(f"libexec/rocm/librocrand*-tests/test_rocrand_kernel_{name}"),
                suppress=rocrand_padding)
          for name in ("philox4x32_10", "xorwow", "mrg", "sobol64", "threefry2x64_20")),
        *(Suite(f"hipcub-{name}", whole(f"libexec/rocm/libhipcub*-tests/test_hipcub_{name}"))
          for name in ("warp_reduce", "warp_scan", "block_reduce")),
    ]
    # Debian builds for gfx942 from ROCm 7 on, and llama.cpp only against ROCm 6.
    for_gfx942 = [] if rocm.startswith("6") else [one for one in suites if one.name != "ggml"]
    return [*((None, one) for one in suites), *(("mi300x", one) for one in for_gfx942)]
