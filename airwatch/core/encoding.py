"""Messages and results as bytes."""

from typing import Any

import msgspec


def _plain(value: Any) -> Any:
    """NumPy's scalars pass for floats everywhere but here, and one that slips through must not end a flight."""
    if type(value).__module__ != "numpy":
        raise NotImplementedError(f"cannot encode {type(value).__name__}")
    return value.tolist()


to_msgpack = msgspec.msgpack.Encoder(enc_hook=_plain).encode
to_json = msgspec.json.Encoder(enc_hook=_plain).encode
