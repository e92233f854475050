"""One frame's content, by pyModeS, with what that leaves out: DF18's control field, and GNSS heights."""

from functools import lru_cache

from pyModeS import util
from pyModeS.decoder.bds.bds05 import decode_bds05
from pyModeS.decoder.bds.bds06 import decode_bds06
from pyModeS.decoder.bds.bds08 import decode_bds08
from pyModeS.decoder.bds.bds09 import decode_bds09
from pyModeS.decoder.bds.bds61 import decode_bds61
from pyModeS.decoder.bds.bds62 import decode_bds62
from pyModeS.decoder.bds.bds65 import decode_bds65

from airwatch.core.geodesy import FOOT_M, KNOT_MPS
from airwatch.core.mode_s import Decoded

_LINKS = {0: "adsb", 1: "adsb", 2: "tisb", 5: "tisb", 6: "adsr"}  # by DF18's control field
_EMERGENCIES = ("none", "general", "medical", "fuel", "radio", "hijack", "downed", "general")
_ON_GROUND_BY_STATUS = {0: False, 1: True, 2: False, 3: True}


@lru_cache(maxsize=4096)  # all but positions repeat, so the result is shared and must not be changed
def decode(text: str) -> Decoded | None:
    """None unless the frame has a known format, its length, and, where that can be told, good parity."""
    df, head = util.df(text), int(text[:2], 16) & 7
    if len(text) != (28 if df >= 16 else 14):
        return None
    remainder = util.crc(text)
    if df in (17, 18):
        return None if remainder else _squitter(df, head, text[2:8], int(text[8:22], 16))
    if df == 11:  # the low 7 bits of its parity carry the code of the radar that asked
        return (
            None if remainder >> 7 else Decoded(address=text[2:8], df=df, link="modes", radar_code=remainder)
        )
    if df not in (0, 4, 5, 16, 20, 21) or not remainder:
        return None
    reply = Decoded(address=f"{remainder:06X}", df=df, link="modes")
    reply.on_ground = head >= 4 if df in (0, 16) else _ON_GROUND_BY_STATUS.get(head)
    if df in (5, 21):
        reply.squawk = util.idcode(text)
    else:
        reply.alt_pressure_m = _metres(util.altcode(text))
    return reply


def names_address_type(typecode: int) -> bool:
    """Whether a rebroadcast message of this type says if its address is an ICAO one."""
    return 5 <= typecode <= 22


def _squitter(df: int, control: int, address: str, payload: int) -> Decoded:
    link, typecode = "adsb" if df == 17 else _LINKS.get(control), payload >> 51
    if link is None:  # coarse TIS-B, management and reserved frames have other layouts
        return Decoded(address="~" + address, df=df)
    if df == 18 and (control in (1, 5) or (control != 0 and _flagged_non_icao(typecode, payload))):
        address = "~" + address
    message = Decoded(address=address, df=df, link=link, typecode=typecode)
    if typecode == 19:
        _velocity(message, payload)
    elif 9 <= typecode <= 22 or typecode == 0:
        _airborne_position(message, typecode, payload)
    elif 5 <= typecode <= 8:
        fields = decode_bds06(payload)
        message.cpr_odd, message.cpr_lat, message.cpr_lon = (
            fields[key] for key in ("cpr_format", "cpr_lat", "cpr_lon")
        )
        message.on_ground, message.track_deg = True, fields["track"]
        message.speed_mps = _metres_a_second(fields["groundspeed"])
    elif typecode <= 4:
        fields = decode_bds08(payload)
        message.category = f"{'DCBA'[typecode - 1]}{fields['category']}"
        message.callsign = None if "#" in fields["callsign"] else fields["callsign"] or None
    else:
        _status(message, typecode, payload)
    return message


def _flagged_non_icao(typecode: int, payload: int) -> bool:
    bit = 9 if typecode == 19 else 21 if typecode <= 8 else 8  # the IMF bit, counted from 1
    return names_address_type(typecode) and bool(payload >> 56 - bit & 1)


def _airborne_position(message: Decoded, typecode: int, payload: int) -> None:
    fields = decode_bds05(payload, tc=9)  # GNSS heights have the barometric coding too, not metres
    if typecode >= 20:
        message.alt_ellipsoid_m = _metres(fields["altitude"])
    else:
        message.alt_pressure_m = _metres(fields["altitude"])
    # A known transponder fault sends type code 15 with these fields empty.
    faulty = typecode == 15 and not (payload >> 36 & 0xFFF or fields["cpr_lon"] or fields["cpr_lat"] & 0xFFF)
    if typecode and not faulty:
        message.cpr_odd, message.on_ground = fields["cpr_format"], False
        message.cpr_lat, message.cpr_lon = fields["cpr_lat"], fields["cpr_lon"]


def _velocity(message: Decoded, payload: int) -> None:
    fields = decode_bds09(payload)
    if not 1 <= fields["subtype"] <= 4:
        return
    if fields.get("groundspeed") is not None:
        # pyModeS cuts the speed to whole knots, which matters to slow aircraft.
        speed_kt = abs(complex((payload >> 32 & 0x3FF) - 1, (payload >> 21 & 0x3FF) - 1))
        message.speed_mps = _metres_a_second(speed_kt * (4 if fields["subtype"] == 2 else 1))
        message.track_deg = round(fields["track"], 2)
    message.airspeed_mps = _metres_a_second(fields.get("airspeed"))
    message.heading_deg = fields.get("heading")
    if fields["vertical_rate"] is not None:
        message.down_mps = round(-fields["vertical_rate"] * FOOT_M / 60, 2)
    if message.link != "tisb":  # which gives these bits other uses
        message.nac_v, message.ellipsoid_less_pressure_m = fields["nac_v"], _metres(fields["geo_minus_baro"])


def _status(message: Decoded, typecode: int, payload: int) -> None:
    if typecode == 28 and payload >> 48 & 7 == 1:
        fields = decode_bds61(payload)
        message.emergency = _EMERGENCIES[fields["emergency_state"]]
        message.squawk = None if fields["squawk"] == "0000" else fields["squawk"]  # empty before version 2
    elif typecode == 29 and payload >> 49 & 3 == 1:
        message.nac_p = decode_bds62(payload)["nac_p"]
    elif typecode == 31 and payload >> 48 & 7 <= 1:
        fields = decode_bds65(payload)
        message.version = fields["version"]
        if message.version:  # version 0 has no such fields
            message.nac_p, message.nic_a = fields["nac_p"], fields["nic_supplement_a"]


def _metres(feet: float | None) -> float | None:
    return None if feet is None else round(feet * FOOT_M, 2)


def _metres_a_second(knots: float | None) -> float | None:
    return None if knots is None else round(knots * KNOT_MPS, 2)
