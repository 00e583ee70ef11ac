"""What a cut at each layer costs, from a checkpoint and the lengths of the clips."""

from atlas.corpora.clips import read_clips
from atlas.encoders.options import Options
from atlas.files import Json, StrPath
from atlas.results import Result, StoredCheckpoint
from atlas.stages.checkpoint_files import CheckpointResult
from atlas.stages.shared.calling import Job


class CostResult(Result):
    """The first five fields are those of `encoders.cost.Cost`."""

    operations: list[float]
    cost: list[float]
    seconds: list[float]
    time_share: list[float]
    window_seconds: list[float]
    clips: int
    device: str
    checkpoint: StoredCheckpoint
    settings: Json


def cost(
    checkpoint: CheckpointResult,
    clips: StrPath,
    precision: str,
    options: str,
    job: Job,
    version: int = 0,
) -> CostResult:
    """Each length of window is measured once and cached, so new labels load no encoder."""
    import torch  # those who only read the result need none

    from atlas.encoders import cost as costs
    from atlas.encoders.checked import Loader
    from atlas.encoders.hardware import pick_device, pick_dtype
    from atlas.stages.shared.verdicts import verdict, windowing
    from atlas.stores.work import shared_work

    device, applied = pick_device(job.device), checkpoint.applied(Options.from_param(options))
    loader = Loader(checkpoint, device, pick_dtype(precision, device), applied)
    way, rows, threads = verdict(loader, clips, job).way, read_clips(clips), torch.get_num_threads()
    cutting = windowing(loader, job, lambda: loader.load(way))
    # The cost enters choices, so not even the length of a test clip may enter it.
    train = [c.seconds for c in rows if c.split == "train"]
    windows = costs.typical_windows(cutting, train, costs.COUNTED)
    lengths = sorted({*windows, *costs.possible_windows(cutting, [c.seconds for c in rows])})
    measured, progress = {}, job.progress(f"Measuring the cost of {job.title}")
    identity = loader.key | {"cost": version, "way": way, "threads": threads}
    with shared_work(job.cache, identity) as work:
        for done, samples in enumerate(lengths):
            if not (found := work.read(name := f"window-{samples}")):
                progress(done, len(lengths))
                found = {"cost": costs.measure_window(loader.load(way), samples, len(lengths))}
                work.write(name, found)
            measured[samples] = found["cost"]
    progress(1, 1)
    return CostResult(
        **vars(costs.mean_cost(cutting, train, measured)),
        clips=len(train),
        device=torch.cuda.get_device_name(device) if device.type == "cuda" else "cpu",
        checkpoint=checkpoint,
        settings={
            "precision": precision,
            "dtype": way.dtype,
            **applied.stored(),
            "threads": threads,
        },
    )
