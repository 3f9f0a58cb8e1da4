"""Reading a saved file, and replacing one so that a reader sees the old contents or the new."""

import errno
import io
import os
import stat
import sys
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from itertools import count

import numpy as np

from cbandit.format import MAGIC

SWEPT_SLOTS = 8
WINDOWS_PAUSES = (0.001, 0.003, 0.01, 0.03) + (0.1,) * 50  # These add up to five seconds.
CANNOT_FLUSH = (errno.EINVAL, errno.ENOTSUP, errno.ENOTTY)


def read_file(path: str | os.PathLike[str]) -> bytes | memoryview:
    """The file's contents, or only its first bytes if they show that it is not a saved policy."""
    with io.BufferedReader(_retry_on_windows(partial(io.FileIO, os.fspath(path)))) as file:
        if not file.seekable():
            return file.read()
        if (start := file.read(len(MAGIC))) != MAGIC:
            return start
        # A large policy loads a third faster through NumPy's memory than through a bytes object.
        data = np.empty(file.seek(0, os.SEEK_END), np.uint8).data
        file.seek(0)
        return data[: file.readinto(data)]


def write_file(path: str | os.PathLike[str], parts: Iterable[bytes | memoryview]) -> None:
    """Replace a file atomically and durably, keeping who may read it, or write into a pipe."""
    path = os.fspath(path)
    try:
        old = os.stat(path)
    except FileNotFoundError:
        old = None
    if old and not stat.S_ISREG(old.st_mode):
        with open(path, "wb") as stream:  # This refuses a folder.
            stream.writelines(parts)
        return
    target = os.path.realpath(os.fsdecode(path))  # A link stays, and its target is replaced.
    folder = os.path.dirname(target)
    if not os.path.isdir(folder):
        raise FileNotFoundError(f"cannot save to {path!r}: its folder does not exist")
    with _temporary_name(folder) as temporary:
        # The temporary file stays private until it has been given the old file's permissions.
        mode = 0o600 if old else 0o666
        with open(temporary, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
            if old:
                _keep_access(target, old, temporary, file.fileno())
            file.writelines(parts)
            file.flush()
            _flush(file.fileno())
        _retry_on_windows(lambda: os.replace(temporary, target))
    _flush_folder(folder)


def _retry_on_windows[T](action: Callable[[], T]) -> T:
    """Windows refuses to replace a file while it is open, or to open one being replaced."""
    if sys.platform == "win32":
        for pause in WINDOWS_PAUSES:
            with suppress(PermissionError):
                return action()
            time.sleep(pause)
    return action()


def _flush(descriptor: int) -> None:
    try:
        os.fsync(descriptor)
        if sys.platform == "darwin":  # There, fsync leaves the data in the drive's cache.
            import fcntl

            fcntl.fcntl(descriptor, fcntl.F_FULLFSYNC)
    except OSError as error:
        if error.errno not in CANNOT_FLUSH:  # Some network file systems have no such call.
            raise


def _flush_folder(folder: str) -> None:
    """Flush the folder, since a crash can undo a rename until its folder has been flushed."""
    try:
        descriptor = os.open(folder, os.O_RDONLY)
    except PermissionError:  # Windows cannot open a folder, nor POSIX a write-only one.
        return
    try:
        _flush(descriptor)
    finally:
        os.close(descriptor)


def _keep_access(target: str, old: os.stat_result, path: str, descriptor: int) -> None:
    """Copy the old file's permissions and owners, and raise if who can read it would change."""
    if sys.platform == "win32":  # There, a file takes its permissions from its folder.
        return
    from shutil import copystat

    # A descriptor is safer than a path, which could be swapped for a link. Only Linux takes one.
    copystat(target, descriptor if sys.platform == "linux" else path)  # type: ignore[arg-type]
    for owners in (-1, old.st_gid), (old.st_uid, -1):
        with suppress(OSError):  # Only root may give a file away. The outcome is checked below.
            os.fchown(descriptor, *owners)
    new = os.fstat(descriptor)
    by_group, by_others = bool(old.st_mode & stat.S_IRGRP), bool(old.st_mode & stat.S_IROTH)
    owner_reads = old.st_uid in (0, new.st_uid) or (
        by_group if _is_member(old.st_uid, new.st_gid) else by_others
    )
    if not owner_reads or (new.st_gid != old.st_gid and by_group != by_others):
        raise PermissionError(
            f"cannot save to {target!r}: this process cannot keep its owner and group "
            f"({old.st_uid}:{old.st_gid}), so that would change who can read it. Save as its owner "
            "or as root, or make it readable by all"
        )


def _is_member(user: int, group: int) -> bool:
    import pwd

    try:
        account = pwd.getpwuid(user)
    except KeyError:
        return False
    return group in os.getgrouplist(account.pw_name, account.pw_gid)


@contextmanager
def _temporary_name(folder: str) -> Iterator[str]:
    """A random name for a temporary file, which a later save removes if this one is killed.

    Listing a large folder to find such files would be slow. So each running save locks the first
    free one of a few numbered markers, and writes its temporary file's token there. A marker that
    no process has locked therefore names an abandoned file.
    """
    for slot in range(SWEPT_SLOTS):
        _remove_abandoned(folder, slot)
    for slot in count():
        with suppress(FileExistsError):
            marker = _retry_on_windows(partial(io.FileIO, _marker_path(folder, slot), "x"))
            break
        _remove_abandoned(folder, slot)
    token = os.urandom(8)
    try:
        with marker:
            with suppress(OSError):  # Where there are no locks, no file counts as abandoned.
                _lock(marker.fileno(), wait=True)
            marker.write(token)
            yield _temporary_path(folder, token)
    finally:
        for path in _temporary_path(folder, token), _marker_path(folder, slot):
            with suppress(OSError):
                os.unlink(path)


def _remove_abandoned(folder: str, slot: int) -> None:
    path = _marker_path(folder, slot)
    if os.path.isfile(path):
        with suppress(OSError):  # Its save is still running, or it is not ours to remove.
            with open(path, "rb") as marker:
                _lock(marker.fileno(), wait=False)
                token = marker.read(8)
            os.unlink(path)
            os.unlink(_temporary_path(folder, token))


def _lock(descriptor: int, wait: bool) -> None:
    """A lock ends with its process. Windows needs none, since it cannot remove an open file."""
    if sys.platform != "win32":
        import fcntl

        fcntl.flock(descriptor, fcntl.LOCK_EX if wait else fcntl.LOCK_SH | fcntl.LOCK_NB)


def _marker_path(folder: str, slot: int) -> str:
    return os.path.join(folder, f".cbandit-{slot}.lock")


def _temporary_path(folder: str, token: bytes) -> str:
    return os.path.join(folder, f".cbandit-{token.hex()}.tmp")
