"""The programs that `./dev clients` checks. docs/clients.md describes each, with its masks."""

import subprocess
from dataclasses import dataclass, field
from pathlib import Path

HERE = Path(__file__).resolve().parent
Words = list[str]


@dataclass(frozen=True)
class Program:
    name: str
    command: Words
    # A pattern that the output has only if the program found the GPU and got to its end.
    proof: str
    # Most kernels do not execute, so a program that checks its numbers may exit 1.
    statuses: tuple[int, ...] = (0,)
    # Patterns for wall-clock times and what follows from them. Only their groups are masked.
    timings: Words = field(default_factory=list)
    # A file that it needs, and the command that makes it.
    needs: tuple[str, Words] | None = None
    gpus: int = 1
    # What runs on the simulator, where that is another command.
    simulated: Words | None = None
    # Its threads race on purpose, so it needs --exact, and no two recordings are alike.
    racy: bool = False


def packaged(pattern: str) -> str:
    """The path of a packaged file whose folder is named after its library's version."""
    return str(max(Path("/usr").glob(pattern), default=pattern))


def python(script: str, *arguments: str) -> Words:
    return ["python3", str(HERE / script), *arguments]


def hip_scenarios(build: Path) -> list[Program]:
    path = str(build / "fixtures/programs/hip/hip_scenarios")
    usage = subprocess.run([path], capture_output=True, text=True, check=False).stderr
    names = usage.partition("The names are:")[2].split()
    two_gpus = ["two-gpus", "peer-copies"]
    # The stand-in does not execute the kernels of HIP's own that these need.
    shapes = ["rectangles", "rectangle-fills", "stream-values", "arrays"]
    # These read what their kernels wrote, and "flag" waits for it.
    results = ["registered", "pipeline", "refill", "table-on-device", "pinned-threads"]
    races = [name for name in names if name.startswith("racy-")]
    rest = [name for name in names if name not in [*two_gpus, *shapes, *results, "flag", *races]]

    def idle(scenarios: Words) -> Words:
        return [path, "--idle-kernels", *scenarios]

    def ended(scenarios: Words) -> str:
        return f"(?m)^(ok  |FAIL) {scenarios[-1]}: "

    return [
        Program("hip-scenarios", [path, *rest], ended(rest), simulated=idle(rest)),
        Program("hip-two-gpus", [path, *two_gpus], ended(two_gpus), gpus=2,
                simulated=idle(two_gpus)),
        Program("hip-shapes", [path, *shapes], ended(shapes), (0, 1), simulated=idle(shapes)),
        Program("hip-results", [path, "flag", *results], ended(results), (0, 1),
                simulated=idle(results)),
        Program("hip-races", [path, *races], races[-1], (0, 1), simulated=idle(races), racy=True),
    ]


def smi(name: str, command: str, proof: str) -> Program:
    """These tools never start the runtime, so rocminfo goes first, to give the log a machine."""
    return Program(name, ["sh", "-c", f"rocminfo >/dev/null && {command}"], proof, gpus=2)


def programs(build: Path) -> list[Program]:
    gtest = ["--gtest_print_time=0", "--gtest_color=no"]
    gtest_ended = r"\[==========\] [1-9]\d* tests? from .* ran"
    rocrand = ["basic", "cpp_basic", "generate", "generate_normal", "generate_poisson", "hipgraphs",
               "kernel_philox4x32_10", "kernel_xorwow"]
    return [
        Program("rocminfo", ["rocminfo"], r"Name: +gfx90a"),
        smi("rocm-smi", "rocm-smi --showid --showbus --showuniqueid", r"GPU\[1\].*PCI Bus"),
        smi("amd-smi", "amd-smi list", r"GPU: 1\n +BDF"),
        *hip_scenarios(build),
        Program("llama.cpp", ["llama-simple", "-m", "model.gguf", "-n", "4", "hello"],
                r"(?s)ROCm0 compute buffer.*decoded 4 tokens",
                timings=[r"took ([\d.]+) ms", r"tokens in ([\d.]+) s, speed: ([\d.]+) t/s",
                         r"time =( *[\d.]+) ms", r"\(( *[\d.]+) ms per token,( *[\d.]+) tokens"],
                needs=("model.gguf", python("make_model.py", "model.gguf"))),
        Program("rocblas-test",
                [packaged("libexec/rocm/librocblas*-tests/rocblas-test"), "--data", "rocblas.data",
                 *gtest],
                gtest_ended, (0, 1),
                needs=("rocblas.data", python(
                    "pick_rocblas_cases.py",
                    packaged("share/librocblas*-tests/data/rocblas_gtest.data"), "rocblas.data"))),
        Program("rocblas-bench",
                [packaged("libexec/rocm/librocblas*-bench/rocblas-bench"),
                 *"-f gemm -r f32_r -m 64 -n 64 -k 64 --iters 3 --cold_iters 1".split()],
                r"rocblas-Gflops", timings=[r"(?m)^N,N,.*, *([\d.e+]+), *([\d.e+]+) *$"]),
        Program("rocfft-test",
                [packaged("libexec/rocm/librocfft*-tests/rocfft-test"), "--seed", "1",
                 "--length", "64", "--gtest_filter=manual.vs_fftw", *gtest],
                gtest_ended, (0, 1), timings=[r"took (\d+) hours (\d+) minutes"]),
        *(Program(f"rocrand-{name}",
                  [packaged(f"libexec/rocm/librocrand*-tests/test_rocrand_{name}"), *gtest],
                  gtest_ended, (0, 1)) for name in rocrand),
        Program("thrust", ["./thrust_program"], r"from -?\d+ to",
                needs=("thrust_program", [
                    "hipcc", "--offload-arch=gfx90a", "-O1", "-std=c++17",
                    str(HERE / "thrust_program.hip"), "-o", "thrust_program"])),
        Program("clpeak", ["clpeak", "--compute-sp", "--iters", "1"], r"float16 +: ",
                timings=[r"float\d* +: (\S+)"]),
        Program("pyopencl-buffers", python("opencl_program.py", "buffers"), r"2a \+ b "),
        Program("pyopencl-image", python("opencl_program.py", "image"), r"sampled "),
    ]
