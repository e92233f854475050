"""The 1090 MHz receiver: which source a configuration names."""

from airwatch.core.clock import MS, SECOND
from airwatch.core.errors import InputError
from airwatch.core.samples import Sample
from airwatch.core.settings.adsb import AdsbSettings
from airwatch.drivers.adsb_feed import FeedClient
from airwatch.drivers.adsb_log import open_log
from airwatch.drivers.base import Link, Source, is_device
from airwatch.drivers.iq import MAX_BLOCK_BYTES, IqFile, block_period_ns
from airwatch.drivers.ring_source import RingSource
from airwatch.drivers.rtl_sdr import RtlSdrDongle, RtlTcpClient

_JITTER_NS = 100 * MS  # of a writer's stamps


def open_radio(settings: AdsbSettings) -> Source:
    scheme = settings.source.partition(":")[0]
    if scheme == "rtlsdr":
        return RtlSdrDongle(settings)
    if scheme in ("rtltcp", "rtl_tcp"):
        return RtlTcpClient(settings)
    if settings.feed:
        return FeedClient(settings.source, settings.feed)
    if scheme == "ring":
        return _RadioRing(settings)
    if settings.path is None or is_device(settings.path):
        raise InputError(
            f"A radio cannot read {settings.source}; give rtlsdr[:SERIAL], ring:NAME, a file, "
            "or HOST:PORT after rtltcp://, beast://, avr:// or sbs://."
        )
    return open_log(settings.path) or IqFile(settings.path, settings)


class _RadioRing(RingSource):
    """Counts the IQ that its writer never wrote: one that reads its radio in bursts is deaf in between."""

    def __init__(self, settings: AdsbSettings) -> None:
        super().__init__(settings.source, MAX_BLOCK_BYTES, block_period_ns(settings))
        self._rate_hz = settings.rate_hz
        self._next_seq, self._since_ns, self._rows = -1, 0, 0

    def _deliver(self, link: Link, sample: Sample) -> None:
        if sample.data.ndim == 2:
            joins_up, self._next_seq = sample.seq == self._next_seq, sample.seq + 1
            elapsed_ns = sample.t_ns - self._since_ns
            if not joins_up or elapsed_ns >= SECOND:
                missing_ns = elapsed_ns - self._rows * SECOND / self._rate_hz
                if joins_up and missing_ns > _JITTER_NS:
                    link.lose(round(missing_ns / self.period_ns))
                self._since_ns, self._rows = sample.t_ns, 0
            self._rows += len(sample.data)
        if sample.data.size:  # or a writer with a dead radio would keep the sensor alive
            super()._deliver(link, sample)
