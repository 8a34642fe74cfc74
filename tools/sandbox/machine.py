"""What the agents have to work with, for their briefing."""

import contextlib
import math
import os
import platform
import re
from pathlib import Path
from typing import NamedTuple

from socratic.tools.sandbox.interpreter import inspect_python
from socratic.tools.sandbox.policy import Sandbox

_WELL_KNOWN = (
    *("numpy", "pandas", "polars", "pyarrow", "openpyxl", "scipy", "sympy", "statsmodels"),
    *("scikit-learn", "imbalanced-learn", "xgboost", "lightgbm", "catboost", "optuna", "shap"),
    *("torch", "torchvision", "torchaudio", "timm", "tensorflow", "keras", "jax", "numba"),
    *("transformers", "sentence-transformers", "spacy", "nltk", "librosa", "networkx"),
    *("pillow", "opencv-python", "scikit-image", "matplotlib", "seaborn"),
)
_CONTROL_GROUPS = Path("/sys/fs/cgroup")
# A variant such as xgboost-cpu is imported as the package itself.
_INSTALLED = re.compile(r"(\w+?)(?:_cpu|_headless)?-(\d[\w.+]{0,30}?)(?:-py[\d.]+)?\.\w+-info")


class Hardware(NamedTuple):
    cpus: int
    memory: float  # Bytes.
    gpu: str

    def __str__(self) -> str:
        return f"CPUs: {self.cpus}; memory: {self.memory / 2**30:.1f} GiB; GPU: {self.gpu}"


def share_of_hardware(processes: int = 1) -> Hardware:
    """What each of these processes has of this machine. With several GPUs, each has one."""
    cards = _nvidia_cards_chosen()
    gpu = _gpus(cards if processes == 1 else min(cards, 1))
    return Hardware(max(_cpus() // processes, 1), _memory() / processes, gpu)


def describe(sandbox: Sandbox, worker: Hardware | None = None) -> str:
    """A few Markdown bullets. They change only when the machine or its packages do.

    `worker` is what an experiment has, if it does not have this machine to itself.
    """
    whose = ". That is what an experiment has. Your other tools may see other hardware"
    network = (
        "available; `pip install` adds packages to this run's own environment"
        if sandbox.network
        else "none, so nothing can be installed or downloaded"
    )
    return "\n".join(
        [
            f"- Python {inspect_python(sandbox.python).version} as `python`, with "
            + (_packages(sandbox) or "none of the usual data packages"),
            f"- {worker}{whose}" if worker else f"- {share_of_hardware()}",
            f"- Network: {network}",
            "- Write only in the workspace, `$HOME` and `$TMPDIR` (not `/tmp`)",
            *(f"- You may also read `{path}`" for path in sandbox.user_paths),
        ]
    )


def _packages(sandbox: Sandbox) -> str:
    """Read from folder names, because importing them would take seconds."""
    versions: dict[str, str] = {}
    for site in (
        *sandbox.installs.glob("lib/*/site-packages"),
        *inspect_python(sandbox.python).path,
    ):
        for record in sorted(site.glob("*-info")):
            if match := _INSTALLED.fullmatch(record.name):
                versions.setdefault(match[1].lower().replace("_", "-"), match[2])
    return ", ".join(f"{name} {versions[name]}" for name in _WELL_KNOWN if name in versions)


def _cpus() -> int:
    count = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    limits = _limits("cpu.max") + _limits("cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us")
    return min([count or 1, *(math.ceil(quota / period) for quota, period in limits if quota > 0)])


def _memory() -> int:
    total = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    limits = _limits("memory.max") + _limits("memory/memory.limit_in_bytes")
    return min([total, *(limit for (limit,) in limits)])


def _limits(*names: str) -> list[list[int]]:
    """What a container or a batch system sets in these files, at each level of our control group.

    A name with a folder is that of version 1, where a container sees its own group at the top.
    """
    found = []
    with contextlib.suppress(OSError):
        group = Path(Path("/proc/self/cgroup").read_text().rpartition("::/")[2].strip())
        for level in (group, *group.parents):
            with contextlib.suppress(OSError, ValueError):  # "max" is no limit.
                texts = [(_CONTROL_GROUPS / level / name).read_text() for name in names]
                found.append([int(word) for text in texts for word in text.split()])
    return found


def gpu_ids() -> dict[str, list[str]]:
    """The GPUs that we may use, under the variable that chooses among them."""
    names = ("CUDA_VISIBLE_DEVICES", "HIP_VISIBLE_DEVICES", "ROCR_VISIBLE_DEVICES")
    chosen = {name: os.environ[name].split(",") for name in names if name in os.environ}
    # One variable counts within another's choice, so only one may be narrowed.
    return dict(list(chosen.items())[:1]) or {names[0]: list(map(str, range(_nvidia_cards())))}


def _nvidia_cards() -> int:
    return len(list(Path("/dev").glob("nvidia[0-9]*")))


def _nvidia_cards_chosen() -> int:
    chosen = os.environ.get("CUDA_VISIBLE_DEVICES")
    if chosen is None:
        return _nvidia_cards()
    return 0 if chosen in ("", "-1") else min(_nvidia_cards(), chosen.count(",") + 1)


def _gpus(count: int) -> str:
    if count:
        for card in sorted(Path("/proc/driver/nvidia/gpus").glob("*/information")):
            with contextlib.suppress(OSError):
                if model := re.search(r"Model:\s*(.+)", card.read_text()):
                    return f"{count} x {model[1]}"
        return f"{count} x NVIDIA"
    if Path("/dev/kfd").exists():
        return "AMD (ROCm)"
    if Path("/dev/dxg").exists():
        return "shared by Windows (see `nvidia-smi`)"
    return (
        "Apple (MPS)" if (platform.system(), platform.machine()) == ("Darwin", "arm64") else "none"
    )
