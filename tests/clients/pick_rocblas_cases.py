"""Copies a few of rocblas-test's cases to a file for its --data option: PROGRAM ALL FEW.

rocblas-test needs minutes to read its whole list. The list is a header, which is a mark, one sample
case and another mark, and then cases of that size. Each opens with its function, name and category.
"""

import sys

FUNCTIONS = (b"axpy", b"dot", b"nrm2", b"gemv", b"gemm", b"trtri")
CASES_OF_EACH = 5
MARK_SIZE, TEXT_SIZE = 8, 64


def main(source: str, target: str) -> None:
    cases: dict[bytes, list[bytes]] = {function: [] for function in FUNCTIONS}
    with open(source, "rb") as whole:
        size = whole.read(1 << 16).index(b"ROCblas\0") - MARK_SIZE
        whole.seek(0)
        header = whole.read(size + 2 * MARK_SIZE)
        while case := whole.read(size):
            function, _, category = (
                case[at:at + TEXT_SIZE].partition(b"\0")[0] for at in (0, TEXT_SIZE, 2 * TEXT_SIZE)
            )
            if function in cases and category == b"quick":
                cases[function].append(case)
    with open(target, "wb") as few:
        few.write(header)
        for found in cases.values():
            step = len(found) // CASES_OF_EACH
            few.writelines(found[step // 2::step][:CASES_OF_EACH])


if __name__ == "__main__":
    main(*sys.argv[1:])
