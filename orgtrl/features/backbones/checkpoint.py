"""A backbone's published PyTorch checkpoint, in either of its formats, without running its code.

The motion and detector weights are older than the zip format, and recent releases of torch load
the earlier one only with their safeguard off. That format is five pickles, and then each storage's
length and bytes.
"""

import pickle
from collections import OrderedDict
from pathlib import Path
from typing import Any, BinaryIO

import torch
from torch import Tensor

from orgtrl.features.backbones.base import load_pickled_tensors

_MAGIC_NUMBER = pickle.dumps(0x1950A86A20F9469CFC6C, protocol=2)


def read_checkpoint(path: Path) -> Any:
    with path.open("rb") as file:
        if file.read(len(_MAGIC_NUMBER)) != _MAGIC_NUMBER:
            return load_pickled_tensors(path)
        try:
            return _read_before_zip(file)
        except Exception as error:  # a damaged pickle can raise anything
            raise ValueError(f"it is damaged, or holds more than tensors ({error})") from error


def _read_before_zip(file: BinaryIO) -> Any:
    storages: dict[str, Tensor] = {}
    _version, _system, content, order = (_TensorsOnly(file, storages).load() for _ in range(4))
    if sorted(order) != sorted(storages):
        raise ValueError("its list of storages is wrong")
    for key in order:
        length = int.from_bytes(file.read(8), "little")
        memory = storages[key].view(torch.uint8).numpy()
        if length != len(storages[key]) or file.readinto(memory) != len(memory):  # type: ignore[attr-defined]
            raise ValueError("a tensor is cut short")
    return content


def _tensor(storage: Tensor, offset: int, shape: Any, strides: Any, *_: Any) -> Tensor:
    return storage.as_strided(shape, strides, storage.storage_offset() + offset)


class _TensorsOnly(pickle.Unpickler):
    """Its tensors are views of `storages`, which are still to be filled."""

    def __init__(self, file: BinaryIO, storages: dict[str, Tensor]) -> None:
        super().__init__(file)
        self.storages = storages

    def find_class(self, module: str, name: str) -> Any:
        if (allowed := _ALLOWED.get(f"{module}.{name}")) is None:
            raise pickle.UnpicklingError(f"{module}.{name} is not allowed")
        return allowed

    def persistent_load(self, reference: Any) -> Tensor:
        _, dtype, key, _device, length, view = reference
        if key not in self.storages:
            self.storages[key] = torch.empty(length, dtype=dtype)
        return self.storages[key][view[1] if view else 0 :]


_ALLOWED = {
    "collections.OrderedDict": OrderedDict,
    "torch._utils._rebuild_tensor": _tensor,
    "torch._utils._rebuild_tensor_v2": _tensor,
    "torch._utils._rebuild_parameter": lambda tensor, *_: tensor,
    "torch.nn.parameter.Parameter": lambda tensor, *_: tensor,
    "torch.HalfStorage": torch.float16,
    "torch.FloatStorage": torch.float32,
    "torch.DoubleStorage": torch.float64,
    "torch.LongStorage": torch.int64,
}
