"""The track manager. docs/tracking.md gives the method.

Each sensor's measurements feed filters of their own (`bearings`, `points`, `emitters`), and `joining` decides
which of those describe one object. So sensors may lag one another, a camera's mounting error stays with that
camera, and a join that proves wrong is undone without having spoilt any estimate.
"""

from airwatch.fusion.tracker.manager import Tracker

__all__ = ["Tracker"]
