"""Score the demodulator on recordings and on simulated trials, and the whole engine on inventing aircraft."""

import math
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path

from msgspec import Struct

from airwatch.core.arrays import Array
from airwatch.core.clock import SECOND
from airwatch.core.errors import InputError
from airwatch.core.observations.adsb import AdsbObservation
from airwatch.core.observations.base import Cue
from airwatch.core.samples import Sample
from airwatch.core.settings.adsb import AdsbSettings
from airwatch.drivers.iq import BLOCK_SAMPLES, IqFile
from airwatch.engines.adsb.demodulator import RawFrame
from airwatch.engines.adsb.engine import AdsbEngine
from airwatch.lab.adsb.skies import RATE_HZ, Sky
from airwatch.lab.adsb.trials import TRIALS, demodulate, render, score
from airwatch.lab.offline import source_of
from airwatch.lab.progress import progress
from airwatch.lab.tables import read_table

Scores = dict[str, float]

_SLOTS = 1000
_SAME_SAMPLES = 100  # peers place a frame only roughly
_WRONG_DEG = 0.001
_INVENTION_KEYS = (
    "frames_sent frames_decoded false_aircraft wrong_positions "
    "false_clean_frames false_corrected_frames blocks_not_ok"
)


class _Slot(Struct):
    slot: int
    hex: str
    overlapping_hex: str = ""


class _Listed(Struct):
    sample: int
    hex: str


def score_folder(folder: Path) -> Scores:
    """Each .cu8 file under `folder`, against a truth.csv or its own NAME.frames.csv where one stands beside it."""
    if not (paths := sorted([*folder.rglob("*.cu8"), *folder.rglob("*.cu8.gz")])):
        raise InputError(f"{folder} holds no .cu8 or .cu8.gz file; give a folder of 1090 MHz recordings.")
    scores: Scores = {}
    for path in progress(paths, "Decoding"):
        name = path.name.partition(".cu8")[0]
        settings = AdsbSettings(source=source_of(path), rate_hz=2_000_000 if "2000k" in name else RATE_HZ)
        frames = demodulate((sample.data for sample in IqFile(path, settings).samples()), settings.rate_hz)
        if (table := path.with_name("truth.csv")).exists():
            rows = sorted(read_table(table, _Slot), key=lambda row: row.slot)
            texts = [(row.hex, row.overlapping_hex)[: 1 + ("overlap" in name)] for row in rows]
            truth = [[_frame(text, table) for text in slot] for slot in texts]
            scores[f"{name}_percent"], scores[f"{name}_false"] = score(frames, truth)
            continue
        scores[f"{name}_frames"] = len(frames)
        scores[f"{name}_df17"] = sum(frame.data[0] >> 3 == 17 for frame in frames)
        if (table := path.with_name(f"{name}.frames.csv")).exists():
            scores[f"{name}_listed_df17_missed"] = _missed(frames, table)
    return scores


def score_trials() -> Scores:
    scores: Scores = {"simulated_false": 0}
    for name in progress(list(TRIALS), "Simulating"):
        iq, truth = render(TRIALS[name], _SLOTS)
        scores[f"simulated_{name}_percent"], false = score(demodulate([iq], TRIALS[name].rate_hz), truth)
        scores["simulated_false"] += false
    return scores


def score_invention(minutes: float) -> Scores:
    """What the engine reports that was never sent, in noise and in weak, colliding traffic."""
    scores: Scores = {}
    for name, sky in {"noise": Sky(0, 0, (0, 0)), "traffic": Sky(100, 800, (3, 14))}.items():
        counts, false_addresses = Counter[str](), set()
        for heard in observe(AdsbEngine(AdsbSettings(source="-")), sky.blocks(60 * minutes)):
            counts["frames_decoded"] += len(heard.frames)
            counts["blocks_not_ok"] += heard.state != "ok"
            for frame in heard.frames:
                if frame.hex not in sky.frames:
                    counts["false_corrected_frames" if frame.corrected_bits else "false_clean_frames"] += 1
            for report in heard.reports:
                if (place := sky.places.get(report.address)) is None or report.emitter:
                    false_addresses.add((report.address, report.emitter))
                elif (at := report.position) and at.t_ns == report.t_ns:
                    counts["wrong_positions"] += math.dist(place, (at.lat_deg, at.lon_deg)) > _WRONG_DEG
        counts.update(frames_sent=sky.sent, false_aircraft=len(false_addresses))
        for key in _INVENTION_KEYS.split():
            scores[f"{name}_{key}"] = counts[key]
    return scores


def observe(engine: AdsbEngine, blocks: Iterable[Array]) -> Iterator[AdsbObservation]:
    cue = Cue()
    for seq, block in enumerate(blocks):
        yield engine.observe(Sample(seq * BLOCK_SAMPLES * SECOND // RATE_HZ, block, seq), cue)


def _missed(frames: list[RawFrame], table: Path) -> int:
    listed = [(row.sample, _frame(row.hex, table)) for row in read_table(table, _Listed)]
    return sum(
        not any(frame.data == data and abs(frame.sample - sample) < _SAME_SAMPLES for frame in frames)
        for sample, data in listed
        if data[0] >> 3 == 17
    )


def _frame(text: str, table: Path) -> bytes:
    try:
        if len(data := bytes.fromhex(text)) in (7, 14):
            return data
    except ValueError:
        pass
    raise InputError(f"{table} lists {text!r} as a frame; write 14 or 28 hexadecimal digits.")
