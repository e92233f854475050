from pathlib import Path

from airwatch.cli.text import Json, file_name, print_json
from airwatch.core.errors import InputError
from airwatch.core.settings.adsb import AdsbSettings, IqFormat


def detect(
    inputs: list[Path], /, *, rate: float = 2_400_000, format: IqFormat | None = None, json: Json = False
) -> None:
    """Decode 1090 MHz recordings.

    Parameters
    ----------
    inputs
        IQ files.
    rate
        Samples a second.
    format
        The type of I and Q. By default it follows the file's suffix, or is u8.
    """
    from airwatch.core.observations.adsb import AdsbObservation
    from airwatch.lab.offline import observe_file, source_of

    for path in inputs:
        try:
            settings = AdsbSettings(source=source_of(path), rate_hz=rate, format=format)
        except ValueError as error:
            raise InputError(f"{error}.") from None
        for _, heard in observe_file(settings, AdsbObservation):
            for frame in heard.frames:
                line = {"input": file_name(path), "hex": frame.hex, "icao": frame.icao}
                print_json(line | {"corrected_bits": frame.corrected_bits} | frame.fields) if json else print(
                    frame.hex
                )
