"""Small files that expand to more than the limit, or than the memory that there is."""

import gzip
import io
import subprocess
import sys
import zipfile

import numpy as np
import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from scipy import sparse

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="reads /proc, and limits memory")

MILLION = 10**6


def npy_header(*shape):
    header = io.BytesIO()
    fields = {"descr": "|u1", "fortran_order": False, "shape": shape}
    np.lib.format.write_array_header_1_0(header, fields)
    return header.getvalue()


def gzipped(path, head, piece, count):
    path.write_bytes(gzip.compress(head) + gzip.compress(piece) * count)


def npz(path, millions):
    with (
        zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive,
        archive.open("a.npy", "w") as file,
    ):
        file.write(npy_header(millions * MILLION))
        for _ in range(millions):
            file.write(bytes(MILLION))


def parquet(path, millions):
    zeros = pa.table({"x": np.zeros(MILLION, "f4")})
    with pq.ParquetWriter(path, zeros.schema, compression="zstd") as file:
        for _ in range(millions):
            file.write_table(zeros)


def workbook(path, millions):
    """Each row is as wide as a sheet can be."""
    book = openpyxl.Workbook()
    for row in range(1, 250 * millions):
        book.active.cell(row, 1 if row > 1 else 16384, 1)
    book.save(path)


# Each of these writes a file that needs about 4 MB of memory for each of the `millions`.
WRITERS = {
    "a.npy.gz": lambda path, n: gzipped(path, npy_header(n * MILLION), bytes(MILLION), n),
    "many.npy.gz": lambda path, n: gzipped(path, npy_header(n * 4000, 1, 1), bytes(4000), n),
    "wide.npy.gz": lambda path, n: gzipped(path, npy_header(1, n * 16000), bytes(16000), n),
    "a.npz": npz,
    "sparse.npz": lambda path, n: sparse.save_npz(path, sparse.coo_array((n * 500, 1000))),
    "a.csv.gz": lambda path, n: gzipped(path, b"a,b,c,d\n", b"0,0,0,0\n" * 125_000, n),
    "wide.csv.gz": lambda path, n: gzipped(path, b"", b"0," * 100_000, n),
    "a.fcs.gz": lambda path, n: gzipped(path, b"FCS3.0  ", bytes(4 * MILLION), n),
    "a.parquet": parquet,
    "a.xlsx": workbook,
}


def refusal(path, spare_bytes):
    """What Python says of the file when it may take this much more memory. It must survive."""
    code = f"""if True:
        import re, resource, prwb
        used = 1024 * int(re.findall(r"VmSize:\\s*(\\d+)", open("/proc/self/status").read())[0])
        resource.setrlimit(resource.RLIMIT_AS, (used + {spare_bytes},) * 2)
        try:
            prwb.read({str(path)!r}, threads=2)
        except ValueError as error:
            print(error)
    """
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.mark.parametrize("name", WRITERS)
def test_a_file_that_expands_too_far_is_refused(tmp_path, name):
    WRITERS[name](path := tmp_path / name, 270)
    assert path.stat().st_size < 1.1 * MILLION
    assert "it expands to over 1 GB in memory" in refusal(path, 6000 * MILLION)


@pytest.mark.parametrize("name", WRITERS)
def test_python_survives_a_file_that_fills_the_memory(tmp_path, name):
    WRITERS[name](path := tmp_path / name, 200)
    assert "there is not enough memory" in refusal(path, 600 * MILLION)
