"""Copies a few of rocblas-test's cases to a file for its --data option: PROGRAM ALL FEW [small].

rocblas-test needs minutes to read its whole list. The list is a header, which is a mark, one sample
case and another mark, and then cases of that size. Each opens with its function, name and category.
With `small` it takes more functions, and only cases with no side over 130.
"""

import struct
import sys

from suites import evenly

FEW = {function: 5 for function in b"axpy dot nrm2 gemv gemm trtri".split()}
SMALL = {function: 3 for function in (
    b"axpy scal asum nrm2 iamax dot rot swap gemv gbmv symv hemv ger syr trmv trsv trmm trsm trtri "
    b"geam dgmm symm syrk herk gemm_batched gemm_strided_batched").split()}
SMALL |= {b"gemm": 30, b"gemm_ex": 20}
MARK_SIZE, TEXT_SIZE, SIDES_OFFSET, LONGEST_SIDE = 8, 64, 344, 130


def main(source: str, target: str, which: str = "") -> None:
    counts = SMALL if which == "small" else FEW
    cases: dict[bytes, list[bytes]] = {function: [] for function in counts}
    with open(source, "rb") as whole:
        size = whole.read(1 << 16).index(b"ROCblas\0") - MARK_SIZE
        whole.seek(0)
        header = whole.read(size + 2 * MARK_SIZE)
        while case := whole.read(size):
            function, _, category = (
                case[at:at + TEXT_SIZE].partition(b"\0")[0] for at in (0, TEXT_SIZE, 2 * TEXT_SIZE)
            )
            sides = struct.unpack_from("3q", case, SIDES_OFFSET)
            fits = which != "small" or all(0 < side <= LONGEST_SIDE for side in sides)
            if function in cases and category == b"quick" and fits:
                cases[function].append(case)
    with open(target, "wb") as few:
        few.write(header)
        for function, found in cases.items():
            few.writelines(evenly(found, counts[function]))


if __name__ == "__main__":
    main(*sys.argv[1:])
