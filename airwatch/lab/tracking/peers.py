"""Norfair and Stone Soup as contenders, each with the best settings known for the case. Both are optional."""

import datetime
from collections.abc import Callable
from importlib.util import find_spec
from typing import Any

import numpy as np

from airwatch.core.arrays import Floats
from airwatch.lab.tracking.crowd import ACCELERATION_NOISE, PERIOD_S, SIGMA_M, Case

MISSING = "install the peers with `pip install '.[peers]'` in a clone"
_POSITION = [0, 2, 4]
_EPOCH = datetime.datetime(2000, 1, 1)


def installed(package: str) -> bool:
    return find_spec(package) is not None


def _is_hard(case: Case) -> bool:
    return case.detection_probability < 0.8


class Norfair:
    def __init__(self, case: Case) -> None:
        import norfair

        self._detection = norfair.Detection
        self._objects: list[Any] = []
        self._tracker = norfair.Tracker(
            distance_function="euclidean",
            distance_threshold=60,
            hit_counter_max=6 if _is_hard(case) else 4,
            initialization_delay=3 if _is_hard(case) else 2,
            filter_factory=norfair.OptimizedKalmanFilterFactory(
                R=100, Q=0.12, pos_variance=100, vel_variance=100
            ),
        )

    def prepare(self, scan: int, detections: Floats) -> Callable[[], object]:
        inputs = [self._detection(row[None]) for row in detections]

        def update() -> None:
            self._objects = self._tracker.update(inputs)

        return update

    def estimates(self) -> dict[object, Floats]:
        return {found.id: found.estimate[0] for found in self._objects}


class StoneSoup:
    """Its fastest JPDA: EHM2, with a k-d tree before the gate.

    Given `truth`, it starts from the true tracks and starts no others, which flatters its speed.
    """

    def __init__(self, case: Case, truth: Floats | None = None) -> None:
        from stonesoup.dataassociator.neighbour import GNNWith2DAssignment
        from stonesoup.dataassociator.probability import JPDAwithEHM2
        from stonesoup.dataassociator.tree import DetectionKDTreeMixIn
        from stonesoup.deleter.error import CovarianceBasedDeleter
        from stonesoup.deleter.time import UpdateTimeStepsDeleter
        from stonesoup.hypothesiser.distance import DistanceHypothesiser
        from stonesoup.hypothesiser.probability import PDAHypothesiser
        from stonesoup.initiator.simple import MultiMeasurementInitiator
        from stonesoup.measures import Mahalanobis
        from stonesoup.models.measurement.linear import LinearGaussian
        from stonesoup.models.transition.linear import CombinedLinearGaussianTransitionModel, ConstantVelocity
        from stonesoup.predictor.kalman import KalmanPredictor
        from stonesoup.types.state import GaussianState
        from stonesoup.types.track import Track
        from stonesoup.updater.kalman import KalmanUpdater

        self._model = LinearGaussian(6, _POSITION, np.eye(3) * SIGMA_M**2)
        predictor = KalmanPredictor(
            CombinedLinearGaussianTransitionModel([ConstantVelocity(ACCELERATION_NOISE)] * 3)
        )
        self._updater = updater = KalmanUpdater(self._model)

        def with_tree(associator: type, hypothesiser: object) -> Any:
            both = type(associator)("WithTree", (DetectionKDTreeMixIn, associator), {})
            return both(hypothesiser=hypothesiser, predictor=predictor, updater=updater, max_distance=100)

        density = case.clutter / case.volume_m3
        self._associator = with_tree(
            JPDAwithEHM2,
            PDAHypothesiser(predictor, updater, density, case.detection_probability, prob_gate=0.999),
        )
        self._deleter = CovarianceBasedDeleter(1200 if _is_hard(case) else 1500, mapping=_POSITION)
        prior = np.diag([SIGMA_M**2, 25.0**2, SIGMA_M**2, 25.0**2, SIGMA_M**2, 4.0**2])
        self._initiator = truth is None and MultiMeasurementInitiator(
            prior_state=GaussianState(np.zeros((6, 1)), prior),
            measurement_model=self._model,
            deleter=UpdateTimeStepsDeleter(2),
            data_associator=with_tree(
                GNNWith2DAssignment, DistanceHypothesiser(predictor, updater, Mahalanobis(), 4)
            ),
            updater=updater,
            min_points=4 if _is_hard(case) else 3,
        )
        known = np.diag([SIGMA_M**2, 4.0] * 3)
        self._tracks = {
            Track([GaussianState(state[[0, 3, 1, 4, 2, 5], None], known, timestamp=_EPOCH)])
            for state in (() if truth is None else truth)
        }

    def prepare(self, scan: int, detections: Floats) -> Callable[[], object]:
        from stonesoup.types.detection import Detection

        time = _EPOCH + datetime.timedelta(seconds=scan * PERIOD_S)
        inputs = {
            Detection(row[:, None], timestamp=time, measurement_model=self._model) for row in detections
        }
        return lambda: self._update(time, inputs)

    def estimates(self) -> dict[object, Floats]:
        return {track.id: np.array(track.state_vector[_POSITION, 0], float) for track in self._tracks}

    def _update(self, time: datetime.datetime, detections: set[Any]) -> None:
        from stonesoup.functions import gm_reduce_single
        from stonesoup.types.array import StateVectors
        from stonesoup.types.update import GaussianStateUpdate

        unused = set(detections)
        for track, hypotheses in self._associator.associate(self._tracks, detections, time).items():
            states = [self._updater.update(h) if h else h.prediction for h in hypotheses]
            mean, covariance = gm_reduce_single(
                StateVectors([state.state_vector for state in states]),
                np.stack([state.covar for state in states], axis=2),
                np.array([float(h.probability) for h in hypotheses]),
            )
            track.append(GaussianStateUpdate(mean, covariance, hypotheses, time))
            unused -= {h.measurement for h in hypotheses if h}
        if self._initiator:
            self._tracks -= self._deleter.delete_tracks(self._tracks)
            self._tracks |= self._initiator.initiate(unused, time)
