import json

import msgpack
import numpy as np

from airwatch.core.encoding import to_json, to_msgpack
from airwatch.core.messages import OwnshipState


def test_numpy_values_go_out_as_plain_ones():
    state = OwnshipState(t_ns=np.int64(7), roll_rad=np.float64(0.5), velocity_ned_mps=np.ones(3, np.float32))
    plain = OwnshipState(t_ns=7, roll_rad=0.5, velocity_ned_mps=(1.0, 1.0, 1.0))
    assert (to_msgpack(state), to_json(state)) == (to_msgpack(plain), to_json(plain))
    assert msgpack.unpackb(to_msgpack(state))["roll_rad"] == json.loads(to_json(state))["roll_rad"] == 0.5
