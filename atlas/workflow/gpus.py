"""Sharing GPUs among jobs. On a workstation Snakemake counts them, but assigns none."""

import fcntl
import os
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any
from urllib.parse import quote

from atlas.encoders.cuda import VISIBLE, Cuda, find_cuda_apart
from atlas.errors import InputError
from atlas.workflow.events import Events

POLL_SECONDS = 0.5
WHOLE = 4  # in the resource gpu_quarters. A small job takes 1.
# Snakemake tells a job on a cluster none of the profile's limits.
NO_GPUS_VARIABLE = "AUDIO_ATLAS_NO_GPUS"


class Host:
    """The machine that Snakemake's workflow runs jobs on. Ask it nothing while parsing."""

    def __init__(self, workflow: Any) -> None:
        self.workflow = workflow
        if not workflow.is_main_process and os.environ.get(NO_GPUS_VARIABLE):
            workflow.register_resource("gpu", 0)
        self.gpu_limit: int | None = workflow.global_resources.get("gpu").value
        # The scheduler counts only the resources that have a limit before it starts.
        workflow.register_resource("gpu_quarters", WHOLE * (self.gpu_limit or 10**6))

    @property
    def cores(self) -> int:
        return self.workflow.cores

    @property
    def on_slurm(self) -> bool:
        """This holds on the submitting host, and where a job calls srun."""
        return getattr(self.workflow.executor_plugin, "name", "").startswith("slurm")

    @property
    def runs_all(self) -> bool:
        """Return whether the jobs share this machine. Inside a cluster's job, they do not."""
        return self.workflow.is_main_process and self.workflow.local_exec

    @property
    def _assigns(self) -> bool:
        """On a cluster, the scheduler gives a job its GPU."""
        return self.runs_all and not self.workflow.dryrun and self.gpu_limit != 0

    def default(self, resource: str) -> Any:
        """Return what the profile has in default-resources, or None."""
        found = (self.workflow.resource_settings.default_resources or {}).get(resource)
        return getattr(found, "raw", found)

    def is_set(self, rule: str, *resources: str) -> bool:
        """Return whether the profile gives a rule any of these resources."""
        own = self.workflow.resource_settings.overwrite_resources.get(rule, {})
        return any(name in set(own) or self.default(name) is not None for name in resources)

    def group(self, name: str) -> str:
        """Return the name, now of a group that takes as many small jobs as fit a GPU.

        A profile's group-components would not reach the Snakemake that calls srun.
        """
        settings = self.workflow.group_settings
        settings.group_components = {name: WHOLE, **settings.group_components}
        return name

    @cached_property
    def _cuda(self) -> Cuda:
        return find_cuda_apart()

    @cached_property
    def gpus(self) -> list[str]:
        """Return each GPU that is ours to assign, as CUDA_VISIBLE_DEVICES would name it."""
        if not self._assigns:
            return []
        names = os.environ[VISIBLE].split(",") if VISIBLE in os.environ else None
        return [names[number].strip() if names else str(number) for number in self._cuda.usable]

    def share_gpus(self) -> list[str]:
        """Let as many GPU jobs run at once as the GPUs hold, and return the GPUs."""
        os.environ[NO_GPUS_VARIABLE] = "1" if self.gpu_limit == 0 else ""
        wanted = any(job.resources.get("gpu") for job in self.workflow.dag.needrun_jobs())
        if not (self._assigns and wanted):
            return []
        if not self.gpus:
            raise InputError(self._cuda.refusal)
        if self._cuda.faults:
            Events(sys.stderr).note(f"Warning: {self._cuda.faults} The other GPUs do the work.")
        count = len(self.gpus)
        self.workflow.register_resource("gpu_quarters", WHOLE * min(count, self.gpu_limit or count))
        return self.gpus


@contextmanager
def free_gpu(gpus: Sequence[str], small: bool = False) -> Iterator[str]:
    """Wait for a GPU that no other job of this user holds, and hide the rest from this process.

    A small job may join other small ones. They fill the GPUs from the last, and leave the first
    whole. CUDA must not have started yet. The system frees the GPU when the process ends, even by
    a kill.
    """
    # Every release must use these names, so that their runs share the GPUs too.
    folder = Path(tempfile.gettempdir(), f"audio-atlas-cards-{os.getuid()}")
    folder.mkdir(mode=0o700, exist_ok=True)
    while True:
        for gpu in reversed(gpus) if small else gpus:
            name = quote(gpu, safe="")
            with ExitStack() as held:
                quarters = (_lock(held, folder / f"{name}+{n}") for n in range(WHOLE))
                if _lock(held, folder / name, shared=small) and (not small or any(quarters)):
                    os.environ[VISIBLE] = gpu
                    yield gpu
                    return
        time.sleep(POLL_SECONDS)


def _lock(held: ExitStack, path: Path, shared: bool = False) -> bool:
    file = held.enter_context(path.open("a+"))
    try:
        fcntl.flock(file, (fcntl.LOCK_SH if shared else fcntl.LOCK_EX) | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True
