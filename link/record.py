"""Rewrites belayctl.hot and belayd.hot from a few steps: `python3 link/record.py DIR-OF-PROGRAMS`."""

import os
import re
import subprocess
import sys
import tempfile
import time
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from calls import called, functions

PAGE = 4096
FILES = 1000
STEPS = ["true", "echo changed | tee -a file; mkdir -p dir; echo >dir/$$", "true"]


def pattern(name: str) -> str:
    """Without the hashes, which differ from one build to the next."""
    if name.startswith("_R"):
        return re.sub(r"Cs[0-9A-Za-z]+_", "Cs*_", name.partition(".llvm.")[0]) + "*"
    return re.sub(r"17h[0-9a-f]{16}E.*", "17h", name) + "*"


def write(program: Path, hit: set[int]) -> None:
    """First the patterns that match little else, then those that also match many instances that did not run."""
    matched, used = Counter[str](), Counter[str]()
    for address, size, name in functions(program):
        matched[pattern(name)] += size
        used[pattern(name)] += size if address in hit else 0
    dense = {it for it in +used if matched[it] <= max(2 * used[it], PAGE)}
    paragraphs = ["".join(f"{it}\n" for it in sorted(group)) for group in (dense, set(+used) - dense)]
    Path(__file__).with_name(f"{program.name}.hot").write_text("\n".join(paragraphs))


def record(programs: Path, home: Path) -> None:
    belayctl, state, workspace = programs / "belayctl", home / "state", home / "workspace"
    environment = {"PATH": "/usr/bin:/bin", "HOME": str(home), "BELAY_HOME": str(state)}
    subprocess.run(["git", "init", "-q", workspace], check=True, env=environment)
    for number in range(FILES):
        file = home / f"plain/{number % 10}/{number}.rs"
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(f"// {number}\n" * 500)
    os.chdir(workspace)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    with ProcessPoolExecutor(2) as tracers:
        daemon = tracers.submit(called, programs / "belayd", [], environment)
        while not (state / "belayd.sock").exists() and not daemon.done():
            time.sleep(0.05)
        places = [["--workspace", "../plain"], ["--json"], []]
        steps = [[*place, "run", "--", "sh", "-c", script] for place in places for script in STEPS]
        try:
            clients = [tracers.submit(called, belayctl, step, environment).result() for step in steps]
            for command in [["undo"], ["verify"], ["log"], ["trace", "new"]]:
                subprocess.run([belayctl, *command], check=True, env=environment)
        finally:
            subprocess.run([belayctl, "daemon", "stop"], check=True, env=environment)
        write(belayctl, set[int]().union(*clients))
        write(programs / "belayd", daemon.result())


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        record(Path(sys.argv[1]).resolve(), Path(scratch))
