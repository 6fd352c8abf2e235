"""Set rarefind up in .venv beside this file, then run the demo or the tests. It needs only Python 3.11 or newer.

python3 run.py demo [OPTIONS]
python3 run.py test [PYTEST OPTIONS]
"""

import hashlib
import os
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent
HOME = ROOT / ".venv"
PYTHON = HOME / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
# Each action's extras, module and arguments, and the folder to run it in.
ACTIONS = {
    "demo": ("", ["rarefind", "demo"], None),
    "test": ("[test,onnx,serve,encoder,cluster]", ["pytest", "-n", "auto", "--maxprocesses", "4"], ROOT),
}


def install(extras: str) -> None:
    wanted = b"".join((ROOT / name).read_bytes() for name in ("pyproject.toml", "constraints.txt")) + extras.encode()
    done = HOME / f"installed-{hashlib.sha256(wanted).hexdigest()[:16]}"
    if done.exists():
        return
    print(f"Installing rarefind into {HOME}. This takes a minute or two, once.", file=sys.stderr)
    if not PYTHON.exists():
        venv.create(HOME, with_pip=True, symlinks=os.name != "nt")
    pip = [PYTHON, "-m", "pip", "install", "--quiet", "--constraint", "constraints.txt", "--editable", f".{extras}"]
    if subprocess.run(pip, cwd=ROOT).returncode:
        sys.exit("The installation failed; pip's message is above.")
    done.touch()


def main() -> None:
    if sys.version_info < (3, 11):  # noqa: UP036
        sys.exit("rarefind needs Python 3.11 or newer.")
    if len(sys.argv) < 2 or sys.argv[1] not in ACTIONS:
        sys.exit(__doc__)
    extras, command, folder = ACTIONS[sys.argv[1]]
    install(extras)
    sys.exit(subprocess.run([PYTHON, "-m", *command, *sys.argv[2:]], cwd=folder).returncode)


if __name__ == "__main__":
    main()
