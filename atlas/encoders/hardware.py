"""Which device and number format a run uses."""

import torch

from atlas.errors import InputError


def pick_device(name: str) -> torch.device:
    """name: 'auto', or a torch device such as 'cpu' or 'cuda:1'."""
    if name == "auto":
        name = "cuda" if torch.cuda.is_available() else "cpu"
    if name.partition(":")[0] not in ("cpu", "cuda"):
        raise InputError(f"'{name}' is not a device. Use auto, cpu or cuda.")
    if name != "cpu" and not torch.cuda.is_available():
        raise InputError(
            "PyTorch finds no CUDA device. Run on the processor with --profile cpu "
            "(profiles/cpu in Snakemake, device='cpu' in Python)."
        )
    return torch.device(name)


def has_bfloat16(device: torch.device) -> bool:
    """Return whether bfloat16 products run in hardware. In software they are far slower."""
    if device.type == "cuda":
        with torch.cuda.device(device):
            return torch.cuda.is_bf16_supported(including_emulation=False)
    able = torch.cpu.get_capabilities()
    return torch.backends.mkldnn.is_available() and bool(able.get("avx512_bf16"))


def pick_dtype(precision: str, device: torch.device) -> torch.dtype:
    return torch.bfloat16 if precision == "mixed" and has_bfloat16(device) else torch.float32
