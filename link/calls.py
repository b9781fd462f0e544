"""Finding which of a program's functions run, by a breakpoint on each that is taken out when it is hit. x86-64 only."""

import ctypes
import os
import re
import signal
import subprocess
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

TRACEME, PEEKUSER, POKEUSER, CONT, DETACH, SETOPTIONS = 0, 3, 6, 7, 17, 0x4200
# Forks, vforks, threads and execs are reported, and the tracee dies with us.
OPTIONS = 0x2 | 0x4 | 0x8 | 0x10 | 0x100000
EVENT_EXEC = 4
WAIT_FOR_THREADS = 0x40000000
INSTRUCTION_POINTER = 16 * 8
BREAKPOINT = b"\xcc"

libc = ctypes.CDLL(None)
libc.ptrace.argtypes = [ctypes.c_long] * 4
libc.ptrace.restype = ctypes.c_long


class Function(NamedTuple):
    address: int
    size: int
    name: str


def functions(program: Path) -> list[Function]:
    """The Rust ones. Those that are alike can share an address."""
    table = subprocess.check_output(["nm", "--print-size", program], text=True)
    rows = re.findall(r"^(\w+) (\w+) [tT] (_(?:ZN|R)\S+)$", table, re.MULTILINE)
    if not rows:
        raise SystemExit(f"{program} has no symbols: build it with CARGO_PROFILE_RELEASE_STRIP=false")
    return [Function(int(address, 16), int(size, 16), name) for address, size, name in rows]


def load_bias(pid: int, program: Path) -> int:
    with program.open("rb") as file:
        is_relocated = file.read(17)[16] == 3
    return int(Path(f"/proc/{pid}/maps").read_text().split("-")[0], 16) if is_relocated else 0


def called(program: Path, arguments: Sequence[str], environment: Mapping[str, str]) -> set[int]:
    """Runs the program to its end, and returns addresses. The caller must have no other child."""
    addresses = {function.address for function in functions(program)}
    pid = os.fork()
    if pid == 0:
        libc.ptrace(TRACEME, 0, 0, 0)
        os.execve(program, [str(program), *arguments], environment)
    os.waitpid(pid, 0)
    libc.ptrace(SETOPTIONS, pid, 0, OPTIONS)
    bias, hit = load_bias(pid, program), set[int]()
    with open(f"/proc/{pid}/mem", "r+b", buffering=0) as memory:
        covered = {bias + at: os.pread(memory.fileno(), 1, bias + at) for at in addresses}
        for at in covered:
            os.pwrite(memory.fileno(), BREAKPOINT, at)
    libc.ptrace(CONT, pid, 0, 0)
    while True:
        task, status = os.waitpid(-1, WAIT_FOR_THREADS)
        if not os.WIFSTOPPED(status):
            if task != pid:
                continue
            if status:
                raise SystemExit(f"{program} failed")
            return hit
        stop, event = os.WSTOPSIG(status), status >> 16
        if stop == signal.SIGTRAP and not event:
            at = libc.ptrace(PEEKUSER, task, INSTRUCTION_POINTER, 0) - 1
            if at in covered:
                with open(f"/proc/{task}/mem", "r+b", buffering=0) as memory:
                    os.pwrite(memory.fileno(), covered[at], at)
                libc.ptrace(POKEUSER, task, INSTRUCTION_POINTER, at)
                hit.add(at - bias)
        is_ours = stop in (signal.SIGTRAP, signal.SIGSTOP)
        libc.ptrace(DETACH if event == EVENT_EXEC else CONT, task, 0, 0 if is_ours else stop)
