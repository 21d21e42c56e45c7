"""Python values over the socket between a decoding worker and its parent.

Arrays travel outside the pickle, each in one system call, so the parent neither copies them nor
holds the interpreter lock while they arrive.
"""

import pickle
import socket
import struct
from typing import Any

import numpy as np

_LENGTH = struct.Struct("<Q")


def send(channel: socket.socket, value: object) -> None:
    buffers: list[pickle.PickleBuffer] = []
    body = pickle.dumps(value, protocol=5, buffer_callback=buffers.append)
    header = pickle.dumps((body, [buffer.raw().nbytes for buffer in buffers]))
    channel.sendall(_LENGTH.pack(len(header)) + header)
    for buffer in buffers:
        channel.sendall(buffer.raw())


def receive(channel: socket.socket) -> Any:
    (length,) = _LENGTH.unpack(_read(channel, _LENGTH.size))
    body, sizes = pickle.loads(_read(channel, length))
    return pickle.loads(body, buffers=[_read(channel, size) for size in sizes])


def _read(channel: socket.socket, size: int) -> memoryview:
    whole = rest = np.empty(size, np.uint8).data
    while len(rest):
        received = channel.recv_into(rest, len(rest), socket.MSG_WAITALL)
        if not received:
            raise EOFError
        rest = rest[received:]
    return whole
