"""Where networks run."""

from nisure.runtime.errors import InputError, check_choice


def choose_device(device: str) -> str:
    import torch

    device = check_choice("device", str(device), ("auto", "cpu", "cuda"))
    if device == "auto":
        return "cuda" if torch.cuda.is_available() else "cpu"
    if device == "cuda" and not torch.cuda.is_available():
        raise InputError("device is 'cuda', but PyTorch finds no GPU. Use 'cpu' or 'auto'.")
    return device
