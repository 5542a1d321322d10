"""The file: a zip archive, without compression, of a header, a JSON tree and ``.npy`` arrays."""

from __future__ import annotations

import contextlib
import json
import math
import os
import shutil
import stat
import tokenize
import uuid
import zipfile
from collections.abc import Iterator
from typing import IO, Any, NamedTuple

import numpy as np
from numpy.lib import format as npy

from coterie._core import __version__
from coterie._saving._migrations import current_format
from coterie._types import Array

HEADER, TREE = "coterie.json", "model.json"

#: Booleans, numbers, times and text: the arrays whose bytes are all there is to them.
PLAIN_KINDS = "biufmMSU"

_CHUNK = 1 << 20

# What zipfile, json and NumPy's header parser raise on bytes that they cannot make sense of.
_UNREADABLE = (
    zipfile.BadZipFile,
    tokenize.TokenError,
    ArithmeticError,
    EOFError,
    LookupError,
    RuntimeError,
    SyntaxError,
    TypeError,
    ValueError,
)


class Contents(NamedTuple):
    """What a file holds."""

    format: int
    #: JSON, which refers to the arrays by their places.
    tree: bytes
    arrays: list[Array]


def write(path: str, contents: Contents) -> None:
    """Equal contents give equal bytes, since no member has a date."""
    with _replacing(path) as file, zipfile.ZipFile(file, "w") as archive:
        archive.writestr(_member(TREE), contents.tree)
        for at, array in enumerate(contents.arrays):
            with archive.open(_member(_array_name(at), array.nbytes), "w") as member:
                npy.write_array(member, array, (1, 0), allow_pickle=False)
        header = {
            "format": contents.format,
            "release": __version__,
            "checksums": [member.CRC for member in archive.infolist()],
        }
        archive.writestr(_member(HEADER), json.dumps(header))


def read(path: str) -> Contents:
    """The contents, each member checked against its size and its checksum."""
    with open(path, "rb") as file:
        if file.read(2) != b"PK":
            raise ValueError(f"{path!r} is not a model that coterie.save wrote")
        with _blaming_damage(path):
            archive = zipfile.ZipFile(file)
        if HEADER not in archive.namelist():
            raise ValueError(f"{path!r} is a zip archive, but not one that coterie.save wrote")
        size = os.fstat(file.fileno()).st_size
        with _blaming_damage(path):
            _check_sizes([archive.getinfo(HEADER)], size)
            header = json.loads(archive.read(HEADER))
            if type(written_in := header["format"]) is not int or written_in < 1:
                raise ValueError(f"its format is {written_in!r:.40}")
        if written_in > current_format():
            raise ValueError(
                f"{path!r} is in format {written_in}, from coterie {header.get('release')!s:.40}; "
                f"this is coterie {__version__}, which reads up to format {current_format()}, "
                "so upgrade it"
            )
        with _blaming_damage(path):
            _check_sizes(archive.infolist(), size)
            members = _members(archive, header["checksums"])
            arrays = [_read_array(archive, member) for member in members[1:]]
            return Contents(written_in, archive.read(members[0]), arrays)


def _array_name(at: int) -> str:
    return f"arrays/{at}.npy"


def _member(name: str, size: int = 0) -> zipfile.ZipInfo:
    member = zipfile.ZipInfo(name)
    # From the size, zipfile decides whether the member needs 64-bit fields.
    member.file_size, member.external_attr = size, 0o644 << 16
    return member


@contextlib.contextmanager
def _replacing(path: str) -> Iterator[IO[bytes]]:
    """A new file that takes the place of `path`, or of what it links to, once it is on disk."""
    target = os.path.realpath(path)
    if (exists := os.path.exists(target)) and not stat.S_ISREG(os.stat(target).st_mode):
        raise ValueError(f"{path!r} is a folder or a device; give the name of a file")
    draft = os.path.join(os.path.dirname(target), f".{uuid.uuid4().hex}.tmp")
    try:
        with open(draft, "xb") as file:
            if exists:
                shutil.copymode(target, draft)
            yield file
            file.flush()
            os.fsync(file.fileno())
        os.replace(draft, target)
    except OSError as error:
        # The user knows nothing of the draft.
        raise OSError(error.errno, error.strerror, path) from error
    finally:
        with contextlib.suppress(OSError):
            os.remove(draft)


@contextlib.contextmanager
def _blaming_damage(path: str) -> Iterator[None]:
    try:
        yield
    except _UNREADABLE as error:
        raise ValueError(f"{path!r} is cut short or has been altered: {error}") from error


def _check_sizes(members: list[zipfile.ZipInfo], size: int) -> None:
    for member in members:
        if member.compress_type != zipfile.ZIP_STORED or member.compress_size != member.file_size:
            raise ValueError(f"{member.filename} is compressed")
        if not 0 <= member.header_offset < size:
            raise ValueError(f"{member.filename} lies outside the file")
    if sum(member.file_size for member in members) > size:
        raise ValueError("it declares more bytes than it holds")


def _members(archive: zipfile.ZipFile, checksums: Any) -> list[zipfile.ZipInfo]:
    """The tree and the arrays. A zip tool renews the archive's checksums, but not the header's."""
    names = [TREE, *map(_array_name, range(len(checksums) - 1))]
    members = list(map(archive.getinfo, names))
    for member, checksum in zip(members, checksums, strict=True):
        if checksum != member.CRC:
            raise ValueError(f"{member.filename} is not what was saved")
    return members


def _read_array(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> Array:
    """NumPy's own reader would allocate whatever the header declares."""
    with archive.open(member) as file:
        if npy.read_magic(file) != (1, 0):
            raise ValueError(f"{member.filename} is in an unknown version of .npy")
        shape, is_by_column, dtype = npy.read_array_header_1_0(file)
        if dtype.kind not in PLAIN_KINDS or dtype.itemsize == 0:
            raise ValueError(f"{member.filename} is an array of {dtype}")
        size = math.prod(shape) * dtype.itemsize
        if size != member.file_size - file.tell():
            raise ValueError(f"{member.filename} does not hold an array of shape {shape}")
        array = np.empty(shape, dtype, "F" if is_by_column else "C")
        room = array.ravel("K").view(np.uint8)
        for start in range(0, size, _CHUNK):
            room[start : start + _CHUNK] = np.frombuffer(file.read(_CHUNK), np.uint8)
    if dtype.kind == "b" and room.max(initial=0) > 1:
        raise ValueError(f"{member.filename} has a boolean that is neither true nor false")
    return array.astype(dtype.newbyteorder("="), copy=False)
