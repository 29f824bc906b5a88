import fcntl
import os
import signal
import socket
import time
from pathlib import Path

import pytest

from twinbeat.core import processes
from twinbeat.core.errors import TwinbeatError
from twinbeat.core.processes import ChildProcess

HEAD = """
import fcntl, os, signal, socket, subprocess, sys, time
from twinbeat.core.processes import ChildProcess, end_with_parent
"""
# The lock is free again only when both the worker and its helper have ended.
WORKER = """
def on_sigterm(*_):
    print("asked", flush=True)
    if sys.argv[1] == "polite":
        time.sleep(0.2)
        helper.kill()
        sys.exit("tidied")

signal.signal(signal.SIGTERM, on_sigterm)
lock = open("lock", "w")
fcntl.flock(lock, fcntl.LOCK_EX)
helper = subprocess.Popen(["sleep", "60"], pass_fds=[lock.fileno()])
end_with_parent(float(sys.argv[2]))
print("ready", flush=True)
time.sleep(60)
"""


@pytest.fixture
def start(tmp_path):
    """Runs code as a child. The module `worker` is there to be imported or started."""
    (tmp_path / "worker.py").write_text(HEAD + WORKER)
    env = os.environ | {"PYTHONPATH": f"{tmp_path}:{Path(__file__).parents[2]}"}

    def started(code, *arguments, log=tmp_path / "child.log", **options):
        (tmp_path / "child.py").write_text(HEAD + code)
        words = ["child", *arguments]
        return ChildProcess("The child", words, log=log, env=env, cwd=tmp_path, **options)

    return started


def soon(probe):
    deadline = time.monotonic() + 20
    while not probe():
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.01)


def is_free(lock):
    with lock.open() as file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return False
    return True


def test_a_child_inherits_a_socket_and_is_out_of_reach_of_ctrl_c(start):
    ours, theirs = socket.socketpair()
    code = "socket.socket(fileno=int(sys.argv[1])).send(b'hello'); time.sleep(60)"
    with ours, theirs, start(code, theirs.fileno(), pass_fds=[theirs.fileno()]) as child:
        ours.settimeout(20)
        assert ours.recv(5) == b"hello"
        assert os.getsid(child.process.pid) != os.getsid(0)
        child.check()
    assert child.process.returncode == -signal.SIGTERM


def test_a_death_is_told_with_the_log_or_else_the_exit_code(start):
    with start("sys.exit('no room')") as child:
        child.process.wait(20)
        with pytest.raises(TwinbeatError, match=r"^The child has ended; see .*child\.log\.$"):
            child.check()
    assert child.log.read_text() == "no room\n"
    with start("sys.exit(3)", log=None) as child:
        child.process.wait(20)
        with pytest.raises(TwinbeatError, match=r"^The child has ended, with code 3\.$"):
            child.check()


@pytest.mark.parametrize(
    ("manner", "grace", "code", "said"),
    [("polite", 60, 1, "ready asked tidied"), ("deaf", 1, -signal.SIGKILL, "ready asked")],
)
def test_a_child_has_its_grace_to_stop_and_leaves_nothing(
    start, tmp_path, manner, grace, code, said
):
    with start("import worker", manner, 60, grace=grace) as child:
        soon(child.log.read_text)
        assert not is_free(tmp_path / "lock")
    assert (child.process.returncode, child.log.read_text().split()) == (code, said.split())
    soon(lambda: is_free(tmp_path / "lock"))


def test_stopping_a_dead_child_ends_what_it_started(start, tmp_path):
    with start("import worker", "deaf", 60) as child:
        soon(child.log.read_text)
        child.process.kill()
        child.process.wait()
        assert not is_free(tmp_path / "lock")
    soon(lambda: is_free(tmp_path / "lock"))


@pytest.mark.parametrize(
    ("manner", "grace", "said"),
    [("polite", 60, "ready asked tidied"), ("deaf", 1, "ready asked"), ("polite", 0, "ready")],
)
def test_a_child_ends_when_its_parent_is_killed(start, tmp_path, manner, grace, said):
    code = "child = ChildProcess('The worker', ['worker', *sys.argv[1:]]); time.sleep(60)"
    with start(code, manner, grace) as parent:
        soon(parent.log.read_text)
        assert not is_free(tmp_path / "lock")
        parent.process.kill()
        soon(lambda: is_free(tmp_path / "lock"))
        soon(lambda: parent.log.read_text().split() == said.split())


def test_a_long_log_is_set_aside_while_its_writer_goes_on(start, tmp_path, monkeypatch):
    monkeypatch.setattr(processes, "LOG_BYTES", 5)
    with start("for line in sys.stdin: print(line, end='', flush=True)") as child:
        for line in ("one\n", "two\n", "new\n"):
            os.write(child.process.stdin.fileno(), line.encode())
            soon(lambda line=line: child.log.read_text().endswith(line))
            child.check()
    assert child.log.read_text() == "new\n"
    assert (tmp_path / "child.old.log").read_text() == "one\ntwo\n"
