import os
import platform
import re
import shutil
import subprocess
from pathlib import Path


def hardware() -> str:
    info = Path("/proc/cpuinfo")
    named = re.search(r"model name\s*: (.+)", info.read_text()) if info.exists() else None
    cpu = f"{os.cpu_count()} cores of {named[1] if named else platform.machine()}"
    if not shutil.which("nvidia-smi"):
        return cpu
    gpus = subprocess.run(["nvidia-smi", "--query-gpu=name", "--format=csv,noheader"], capture_output=True, text=True)
    return ", ".join([*gpus.stdout.splitlines(), cpu])
