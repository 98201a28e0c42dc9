"""Builders of in-memory archives and workbooks."""

import bz2
import gzip
import io
import lzma
import zipfile

import openpyxl
from xopen import xopen

TEXT = b"".join(b"CCO Z%d\n" % (n * 7919) for n in range(3000))


def build_zip(members):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def compress_zstd(content):
    buffer = io.BytesIO()
    with xopen(buffer, "wb", format="zst", threads=0) as stream:
        stream.write(content)
    return buffer.getvalue()


def build_workbook(*, formats=None, states=None, **sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, cells in sheets.items():
        sheet = book.create_sheet(name)
        for corner, values in cells.items():
            for offset, value in enumerate(values):
                sheet[corner].offset(column=offset).value = value
        for address, number_format in (formats or {}).items():
            sheet[address].number_format = number_format
        sheet.sheet_state = (states or {}).get(name, "visible")
    buffer = io.BytesIO()
    book.save(buffer)
    return buffer.getvalue()


COMPRESSORS = {
    "gz": gzip.compress,
    "bz2": bz2.compress,
    "xz": lzma.compress,
    "zst": compress_zstd,
    "zip": lambda content: build_zip({"a.smi": content}),
}
