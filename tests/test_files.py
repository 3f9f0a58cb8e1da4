"""What save() does to the file system, for other users, other platforms and killed processes."""

import errno
import os
import signal
import stat
import struct
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from support import in_child, needs_fork

import cbandit as cb

needs_root = pytest.mark.skipif(os.name != "posix" or os.geteuid() != 0, reason="needs root")
needs_posix = pytest.mark.skipif(os.name != "posix", reason="needs POSIX")
SERVICE, COLLEAGUE, TEAM = 61001, 61002, 61003


@pytest.fixture
def path():
    """A saved policy of two arms, in a folder that every user can write to."""
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o777)
        for _ in range(2):  # This imports all that saving needs, which other users may not read.
            cb.UCB(2).save(Path(folder, "policy"))
        yield Path(folder, "policy")


def as_user(user, work, groups=()):
    def switch_and_work():
        os.setgroups(groups)
        os.setgid(user)
        os.setuid(user)
        try:
            return work()
        except OSError as error:
            return error

    return in_child(switch_and_work)


def give(path, user, group, mode):
    os.chown(path, user, group)
    path.chmod(mode)


def access(path):
    status = path.stat()
    return status.st_uid, status.st_gid, stat.S_IMODE(status.st_mode)


@needs_root
def test_root_keeps_the_owner_group_and_mode(path):
    give(path, SERVICE, TEAM, 0o640)
    cb.UCB(3).save(path)
    assert access(path) == (SERVICE, TEAM, 0o640)
    assert as_user(SERVICE, lambda: cb.load(path).arms) == (0, 1, 2)


@needs_root
@pytest.mark.parametrize(
    ("owner", "groups", "mode"),
    [(SERVICE, [TEAM], 0o600), (SERVICE, [TEAM], 0o660), (COLLEAGUE, [], 0o640)],
)
def test_a_save_that_would_lock_readers_out_is_refused(path, owner, groups, mode):
    give(path, owner, TEAM, mode)
    error = as_user(COLLEAGUE, lambda: cb.UCB(3).save(path), groups)
    assert isinstance(error, PermissionError)
    assert "who can read it" in str(error)
    assert (access(path), cb.load(path).arms) == ((owner, TEAM, mode), (0, 1))
    assert list(path.parent.iterdir()) == [path]


@needs_root
@pytest.mark.parametrize("mode", [0o660, 0o644])
def test_a_colleague_may_save_what_the_owner_can_still_read(path, mode):
    import pwd

    owner = next(account for account in pwd.getpwall() if 0 < account.pw_uid < 60000)
    give(path, owner.pw_uid, owner.pw_gid, mode)
    assert as_user(COLLEAGUE, lambda: cb.UCB(3).save(path), [owner.pw_gid]) is None
    assert (access(path), cb.load(path).arms) == ((COLLEAGUE, owner.pw_gid, mode), (0, 1, 2))


@pytest.mark.skipif(sys.platform != "linux", reason="needs Linux")
def test_an_access_control_list_is_kept(path):
    owner, named, group, mask, others = (
        (1, 6, -1),
        (2, 4, SERVICE),
        (4, 0, -1),
        (16, 4, -1),
        (32, 0, -1),
    )
    entries = [struct.pack("<HHi", *entry) for entry in (owner, named, group, mask, others)]
    acl = struct.pack("<I", 2) + b"".join(entries)
    try:
        os.setxattr(path, "system.posix_acl_access", acl)
    except OSError:
        pytest.skip("this file system has no access control lists")
    cb.UCB(3).save(path)
    assert os.getxattr(path, "system.posix_acl_access") == acl


def test_the_modification_time_is_that_of_the_save(path):
    os.utime(path, (1e9, 1e9))
    cb.UCB(3).save(path)
    assert path.stat().st_mtime > 1e9


@needs_root
def test_a_write_only_folder(path):
    path.parent.chmod(0o333)
    assert as_user(SERVICE, lambda: cb.UCB(3).save(path.with_name("new"))) is None
    assert cb.load(path.with_name("new")).arms == (0, 1, 2)


@needs_posix
def test_a_pipe_is_written_into(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    with open(os.open(pipe, os.O_RDONLY | os.O_NONBLOCK), "rb") as reader:
        cb.UCB(3).save(pipe)
        assert pipe.is_fifo()
        assert cb.from_bytes(reader.read()).arms == (0, 1, 2)


def test_a_folder_is_refused_by_its_name(tmp_path):
    with pytest.raises(OSError) as refusal:
        cb.UCB(3).save(tmp_path)
    assert refusal.value.filename == str(tmp_path)


def save_and_get_killed(path, others=0):
    """The process dies in the middle of this save, and of as many others within it."""

    def interrupt(_):
        if others:
            save_and_get_killed(path, others - 1)
        os.kill(os.getpid(), signal.SIGKILL)

    os.fsync = interrupt
    cb.UCB(3).save(path)


@needs_fork
def test_killed_saves_leave_nothing_after_the_next(path):
    for day in range(5):
        with pytest.raises(EOFError):
            in_child(lambda day=day: save_and_get_killed(path.with_name(f"day {day}"), others=2))
        assert len(list(path.parent.glob("*.tmp"))) == 3
    cb.UCB(4).save(path)
    assert list(path.parent.iterdir()) == [path]


def test_a_save_does_not_list_its_folder(path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.delattr(os, "listdir")
        patch.delattr(os, "scandir")
        cb.UCB(3).save(path)
    assert cb.load(path).arms == (0, 1, 2)


@needs_fork
def test_a_running_save_keeps_its_draft(path, monkeypatch):
    def replace_after_others(draft, target):
        monkeypatch.undo()
        cb.UCB(4).save(path)
        in_child(lambda: cb.UCB(5).save(path))
        os.replace(draft, target)

    monkeypatch.setattr(os, "replace", replace_after_others)
    cb.UCB(3).save(path)
    assert cb.load(path).arms == (0, 1, 2)


def test_many_saves_at_once(path):
    def save_and_load(n_arms):
        own = path.with_name(str(n_arms))
        for _ in range(10):
            cb.UCB(n_arms).save(path)
            cb.UCB(n_arms).save(own)
            assert len(cb.load(path).arms) in range(3, 15)
            assert len(cb.load(own).arms) == n_arms

    with ThreadPoolExecutor(12) as pool:
        list(pool.map(save_and_load, range(3, 15)))
    assert list(path.parent.glob(".*")) == []


def refuse_on_windows(monkeypatch, module, name, times):
    action, refusals = getattr(module, name), iter(range(times))

    def refuse_at_first(*arguments):
        if next(refusals, None) is not None:
            raise PermissionError(errno.EACCES, "Access is denied")
        return action(*arguments)

    monkeypatch.setattr(sys, "platform", "win32")
    monkeypatch.setattr(time, "sleep", lambda seconds: None)
    monkeypatch.setattr(module, name, refuse_at_first)


def test_on_windows_a_save_waits_for_a_reader(path, monkeypatch):
    refuse_on_windows(monkeypatch, os, "replace", 20)
    cb.UCB(3).save(path)
    assert cb.load(path).arms == (0, 1, 2)


def test_on_windows_a_load_waits_for_a_save(path, monkeypatch):
    refuse_on_windows(monkeypatch, cb.files.io, "FileIO", 20)
    assert cb.load(path).arms == (0, 1)


def test_on_windows_a_save_does_not_wait_for_ever(path, monkeypatch):
    refuse_on_windows(monkeypatch, os, "replace", 1000)
    with pytest.raises(PermissionError):
        cb.UCB(3).save(path)
    assert (cb.load(path).arms, list(path.parent.iterdir())) == ((0, 1), [path])


@needs_posix
@pytest.mark.parametrize("failure", [None, errno.ENOTSUP, errno.EIO])
def test_on_macos_the_drive_is_flushed(path, monkeypatch, failure):
    import fcntl

    calls = []

    def record(descriptor, command):
        calls.append((command, os.fstat(descriptor).st_ino, len(cb.load(path).arms)))
        if failure:
            raise OSError(failure, os.strerror(failure))

    monkeypatch.setattr(sys, "platform", "darwin")
    monkeypatch.setattr(fcntl, "F_FULLFSYNC", 51, raising=False)
    monkeypatch.setattr(fcntl, "fcntl", record)
    if failure == errno.EIO:
        with pytest.raises(OSError, match=os.strerror(failure)):
            cb.UCB(3).save(path)
        assert cb.load(path).arms == (0, 1)
    else:
        cb.UCB(3).save(path)
        assert calls == [(51, path.stat().st_ino, 2), (51, path.parent.stat().st_ino, 3)]
