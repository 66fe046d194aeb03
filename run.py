"""Run nisure from a clone: `python3 run.py demo`, `python3 run.py test`, or any nisure command."""

import os
import subprocess
import sys
import venv
from pathlib import Path

root = Path(__file__).resolve().parent
environment = root / ".venv"
python = environment / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
installed = environment / "installed-pyproject.toml"
wanted = (root / "pyproject.toml").read_bytes()

if not installed.exists() or installed.read_bytes() != wanted:
    print("Installing nisure into .venv; this takes a few minutes, once.", file=sys.stderr)
    venv.create(environment, with_pip=True, symlinks=os.name != "nt")
    install = [python, "-m", "pip", "install", "--quiet", "--editable", ".[all,dev]"]
    if status := subprocess.call(install, cwd=root, stdout=sys.stderr):
        sys.exit(status)
    installed.write_bytes(wanted)

if sys.argv[1:2] == ["test"]:
    sys.exit(subprocess.call([python, "-m", "pytest", *sys.argv[2:]], cwd=root))
sys.exit(subprocess.call([python, "-m", "nisure", *sys.argv[1:]]))
