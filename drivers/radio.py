"""The 1090 MHz receiver: which source a configuration names."""

from collections.abc import Iterator

from airwatch.core.clock import SECOND
from airwatch.core.errors import InputError
from airwatch.core.samples import Sample
from airwatch.core.settings.adsb import AdsbSettings
from airwatch.drivers.adsb_feed import FeedClient
from airwatch.drivers.adsb_log import open_log
from airwatch.drivers.base import Source, is_device
from airwatch.drivers.iq import MAX_BLOCK_BYTES, IqFile, block_period_ns
from airwatch.drivers.ring_source import RingSource
from airwatch.drivers.rtl_sdr import RtlSdrDongle, RtlTcpClient


def open_radio(settings: AdsbSettings) -> Source:
    scheme = settings.source.partition(":")[0]
    if scheme == "rtlsdr":
        return RtlSdrDongle(settings)
    if scheme in ("rtltcp", "rtl_tcp"):
        return RtlTcpClient(settings)
    if settings.feed:
        return FeedClient(settings.source, settings.feed)
    if scheme == "ring":
        return RingSource(settings.source, MAX_BLOCK_BYTES, block_period_ns(settings))
    if settings.path is None or is_device(settings.path):
        raise InputError(
            f"A radio cannot read {settings.source}; give rtlsdr[:SERIAL], ring:NAME, a file, "
            "or HOST:PORT after rtltcp://, beast://, avr:// or sbs://."
        )
    return open_log(settings.path) or _FlushedIqFile(settings.path, settings)


class _FlushedIqFile(IqFile):
    """Ends with an empty block, for which the demodulator gives up the frames that it still holds."""

    def samples(self) -> Iterator[Sample]:
        last = None
        for last in super().samples():
            yield last
        if last and len(last.data):
            yield Sample(
                last.t_ns + round(len(last.data) * SECOND / self._rate_hz), last.data[:0], last.seq + 1
            )
