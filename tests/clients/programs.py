"""The programs that `./dev clients` checks. docs/clients.md describes each, with its masks."""

import subprocess
from dataclasses import dataclass, field
from pathlib import Path

HERE = Path(__file__).resolve().parent
Words = list[str]
GTEST = ["--gtest_print_time=0", "--gtest_color=no"]

# rocblas-bench starts by loading every kernel that it finds, which is 700 MB.
FEW_TENSILE_KERNELS = """mkdir tensile
ln -s "$0"/*gfx90a*.dat "$0"/*fallback.dat "$0"/Kernels*gfx90a* tensile
ln -s "$0"/*_SS_Contraction_l_Ailk_Bljk_*gfx90a*co tensile"""


@dataclass(frozen=True)
class Program:
    name: str
    command: Words
    # A pattern that the output has only if the program found the GPU and got to its end.
    proof: str
    # Where its kernels are skipped, a program that checks its numbers may exit 1.
    statuses: tuple[int, ...] = (0,)
    # Patterns for wall-clock times and what follows from them. Only their groups are masked.
    timings: Words = field(default_factory=list)
    # A file that it needs, and the command that makes it.
    needs: tuple[str, Words] | None = None
    gpus: int = 1
    # What runs on the simulator, where that is another command.
    simulated: Words | None = None
    # A file for --suppress, where no evidence can tell which bytes of an argument matter.
    suppress: Path | None = None
    # Its threads race on purpose, so it needs --exact, and no two recordings are alike.
    racy: bool = False


def packaged(pattern: str) -> str:
    """The path of a packaged file whose folder is named after its library's version."""
    return str(max(Path("/usr").glob(pattern), default=pattern))


def python(script: str, *arguments: str) -> Words:
    return ["python3", "-B", str(HERE / script), *arguments]


def own_programs(build: Path) -> list[Program]:
    path = str(build / "fixtures/programs/hip/hip_scenarios")
    usage = subprocess.run([path], capture_output=True, text=True, check=False).stderr
    names = usage.partition("The names are:")[2].split()
    two_gpus = ["two-gpus", "peer-copies"]
    # The stand-in does not execute HIP's kernels for images, so "arrays" fails there.
    shapes = ["rectangles", "rectangle-fills", "stream-values", "arrays"]
    # These read what their kernels wrote, and the flags wait for it.
    flags = ["flag", "looping-flag"]
    results = ["registered", "pipeline", "refill", "table-on-device", "pinned-threads",
               "double-buffer", "same-again", "fine-grained", "overtaken", "found-in-a-copy",
               "table-on-host"]
    # "words-before-a-kernel" has its copy read while a kernel is at work there, so no two of its
    # logs are alike.
    words = [name for name in names if name.startswith("word-") and name != "word-reset-loose"]
    races = [name for name in names if name.startswith("racy-")]
    orders = [name for name in names if name.startswith("order-")]
    # "ordinary" needs a machine whose kernels reach ordinary memory, and is a gap there, as
    # "word-reset-loose" is on any.
    # "lost-sum" has a planted race, and those after it each need a process to themselves.
    others = [*two_gpus, *shapes, *results, *flags, *words, *races, "ordinary", "word-reset-loose",
              "lost-sum", "overtaken-by-callback", "overtaken-with-threads", "touch-while-copying",
              "words-before-a-kernel", *orders]
    rest = [name for name in names if name not in others]
    # ROCr 7 otherwise shares memory as a dma-buf that the CPU cannot read, which is a gap.
    legacy_ipc = ["env", "HSA_ENABLE_IPC_MODE_LEGACY=1"]
    # Up to 6.1, ROCr otherwise has no fine-grained device memory outside a hive.
    fine_grained = ["env", "HSA_FORCE_FINE_GRAIN_PCIE=1"]

    def idle(scenarios: Words) -> Words:
        return [path, "--idle-kernels", *scenarios]

    def ended(scenarios: Words) -> str:
        return f"(?m)^(ok  |FAIL) {scenarios[-1]}: "

    return [
        Program("hip-scenarios", [*legacy_ipc, path, *rest], ended(rest), simulated=idle(rest)),
        Program("hip-two-gpus", [path, *two_gpus], ended(two_gpus), gpus=2,
                simulated=idle(two_gpus)),
        Program("hip-shapes", [path, *shapes], ended(shapes), (0, 1), simulated=idle(shapes)),
        Program("hip-results", [*fine_grained, path, *flags, *words, *results], ended(results),
                (0, 1), simulated=idle(results)),
        Program("hip-races", [path, *races], races[-1], (0, 1), simulated=idle(races), racy=True),
    ]


def smi(name: str, command: str, proof: str) -> Program:
    """These tools never start the runtime, so rocminfo goes first, to give the log a machine."""
    return Program(name, ["sh", "-c", f"rocminfo >/dev/null && {command}"], proof, gpus=2)


def packaged_programs(rocm: str) -> list[Program]:
    gtest_ended = r"\[==========\] [1-9]\d* tests? from .* ran"
    few_generators = "*/0.*:*/3.*:*/0:*/3"
    rocrand = {"basic": "*", "generate": "*", "generate_normal": "*", "cpp_basic": few_generators,
               "generate_poisson": few_generators, "hipgraphs": few_generators,
               "kernel_philox4x32_10": "*", "kernel_xorwow": "*"}
    # rocRAND uploads MTGP32's state with bytes that it never set. This makes malloc set them.
    fixed_heap = ["env", "MALLOC_PERTURB_=1"]
    rocrand_padding = None if rocm.startswith("6") else HERE / "rocrand.suppress"
    # With its cache, only the first run would compile, and print the compiler's warnings.
    opencl = ["env", "PYOPENCL_NO_CACHE=1", *python("opencl_program.py")]
    return [
        Program("rocminfo", ["rocminfo"], r"Name: +gfx90a"),
        smi("rocm-smi", "rocm-smi --showid --showbus --showuniqueid", r"GPU\[1\].*PCI Bus"),
        smi("amd-smi", "amd-smi list", r"GPU: 1\n +BDF"),
        Program("llama.cpp", ["llama-simple", "-m", "model.gguf", "-n", "4", "hello"],
                r"(?s)ROCm0 compute buffer.*decoded 4 tokens",
                timings=[r"took ([\d.]+) ms", r"tokens in ([\d.]+) s, speed: ([\d.]+) t/s",
                         r"time =( *[\d.]+) ms", r"\(( *[\d.]+) ms per token,( *[\d.]+) tokens"],
                needs=("model.gguf", python("make_model.py", "model.gguf"))),
        Program("rocblas-test",
                [packaged("libexec/rocm/librocblas*-tests/rocblas-test"), "--data", "rocblas.data",
                 *GTEST],
                gtest_ended, (0, 1),
                needs=("rocblas.data", python(
                    "pick_rocblas_cases.py",
                    packaged("share/librocblas*-tests/data/rocblas_gtest.data"), "rocblas.data"))),
        Program("rocblas-bench",
                ["env", "ROCBLAS_TENSILE_LIBPATH=tensile",
                 packaged("libexec/rocm/librocblas*-bench/rocblas-bench"),
                 *"-f gemm -r f32_r -m 64 -n 64 -k 64 --iters 3 --cold_iters 1".split()],
                r"rocblas-Gflops",
                timings=[r"(?m)^N,N,.*, *([\d.e+-]+), *([\d.e+-]+) *$", r"is (\d+) milliseconds",
                         r"(\nrocBLAS info: average time to initialize each device exceeded.*\n+)"],
                needs=("tensile", ["sh", "-ec", FEW_TENSILE_KERNELS,
                                   packaged("lib/*/rocblas/*/library")])),
        Program("rocfft-test",
                [packaged("libexec/rocm/librocfft*-tests/rocfft-test"), "--seed", "1",
                 "--length", "64", "--gtest_filter=manual.vs_fftw", *GTEST],
                gtest_ended, (0, 1), timings=[r"took (\d+) hours (\d+) minutes"],
                suppress=HERE / "rocfft.suppress"),
        *(Program(f"rocrand-{name}",
                  [*fixed_heap, packaged(f"libexec/rocm/librocrand*-tests/test_rocrand_{name}"),
                   f"--gtest_filter={cases}", *GTEST],
                  gtest_ended, (0, 1), suppress=rocrand_padding)
          for name, cases in rocrand.items()),
        Program("thrust", ["./thrust_program"], r"from -?\d+ to",
                needs=("thrust_program", [
                    "hipcc", "--offload-arch=gfx90a", "-O1", "-std=c++17",
                    str(HERE / "thrust_program.hip"), "-o", "thrust_program"])),
        Program("clpeak", ["clpeak", "--compute-sp", "--iters", "1"], r"float16 +: ",
                timings=[r"float\d* +: (\S+)"]),
        Program("pyopencl-buffers", [*opencl, "buffers"], r"2a \+ b "),
        Program("pyopencl-image", [*opencl, "image"], r"sampled "),
    ]
