from pathlib import Path

from airwatch.cli.text import Effort, Json, print_scores


def evaluate(*folders: Path, model: Path | None = None, effort: Effort = 1.0, json: Json = False) -> None:
    """Score the drone detector on real LIDAR scans, or, with no folder, on simulated ones.

    Parameters
    ----------
    folders
        Folders of real recordings. They hold no drone, unless a labels.csv beside them says where.
    model
        A model from `airwatch train depth`, in place of the shipped one.
    effort
        Scales the number of simulated drones.
    """
    from airwatch.lab.depth.score_scans import score_real, score_simulated

    print_scores(score_real(folders, model, effort) if folders else score_simulated(model, effort), json)
