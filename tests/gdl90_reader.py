"""A display's side of GDL 90, written apart from the encoder: bit by bit, as the specification words it."""


def _crc(message):
    crc = 0
    for byte in message:
        entry = crc & 0xFF00
        for _ in range(8):
            entry = (entry << 1 ^ (0x1021 if entry & 0x8000 else 0)) & 0xFFFF
        crc = entry ^ (crc << 8 & 0xFFFF) ^ byte
    return crc


def unframe(datagram):
    assert datagram[0] == datagram[-1] == 0x7E and 0x7E not in datagram[1:-1]
    stream = iter(datagram[1:-1])
    body = bytes(next(stream) ^ 0x20 if byte == 0x7D else byte for byte in stream)
    assert int.from_bytes(body[-2:], "little") == _crc(body[:-2])
    return body[:-2]


def read_gdl90(datagram):
    m = unframe(datagram)
    if m[0] == 0:
        return {"id": 0, "status": m[1]}
    if m[0] == 11:
        return {"id": 11, "height_m": int.from_bytes(m[1:3], signed=True) * 5 * 0.3048}
    assert len(m) == 28
    height, knots, climb = m[11] << 4 | m[12] >> 4, m[14] << 4 | m[15] >> 4, (m[15] & 15) << 8 | m[16]
    return {
        "id": m[0],
        "alert": m[1] >> 4,
        "address_type": m[1] & 15,
        "address": int.from_bytes(m[2:5]),
        "lat_deg": int.from_bytes(m[5:8], signed=True) * 180 / 2**23,
        "lon_deg": int.from_bytes(m[8:11], signed=True) * 180 / 2**23,
        "height_m": None if height == 0xFFF else (height * 25 - 1000) * 0.3048,
        "nic": m[13] >> 4,
        "nacp": m[13] & 15,
        "knots": None if knots == 0xFFF else knots,
        "climb_fpm": None if climb == 0x800 else ((climb ^ 0x800) - 0x800) * 64,
        "track_deg": m[17] * 360 / 256,
        "callsign": m[19:27].decode().rstrip(),
        "emergency": m[27] >> 4,
    }
