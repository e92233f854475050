"""The parts that we use of Foxglove's well-known messages. A viewer knows each by its class's name."""

from msgspec import Struct

from airwatch.core.clock import SECOND


class Time(Struct, frozen=True):
    sec: int
    nsec: int

    @classmethod
    def at(cls, t_ns: int) -> "Time":
        return cls(*divmod(t_ns, SECOND))


class Color(Struct, frozen=True):
    r: float
    g: float
    b: float
    a: float = 1.0


class Point2(Struct, frozen=True):
    x: float
    y: float


class Point3(Struct, frozen=True):
    x: float = 0.0
    y: float = 0.0
    z: float = 0.0


class Quaternion(Point3, frozen=True):
    w: float = 1.0


class Pose(Struct, frozen=True):
    position: Point3 = Point3()
    orientation: Quaternion = Quaternion()


class LocationFix(Struct, kw_only=True):
    timestamp: Time
    frame_id: str
    latitude: float
    longitude: float
    altitude: float | None
    position_covariance: tuple[float, ...] = (0.0,) * 9
    position_covariance_type: int = 0  # unknown


class GeoJSON(Struct):
    geojson: str


class Log(Struct, kw_only=True):
    timestamp: Time
    level: int  # 2 informs, 3 warns, 4 is an error
    message: str
    name: str
    file: str = ""
    line: int = 0


class CompressedImage(Struct, kw_only=True):
    timestamp: Time
    frame_id: str
    data: bytes
    format: str = "jpeg"


class PointsAnnotation(Struct, kw_only=True):
    timestamp: Time
    type: int = 2  # a closed loop
    points: list[Point2]
    outline_color: Color
    outline_colors: list[Color] = []
    fill_color: Color = Color(0, 0, 0, 0)
    thickness: float = 1.0


class TextAnnotation(Struct, kw_only=True):
    timestamp: Time
    position: Point2
    text: str
    font_size: float = 12.0
    text_color: Color
    background_color: Color = Color(0, 0, 0, 0.5)


class Unused(Struct):
    """Stands in a list that is always empty."""


class ImageAnnotations(Struct, kw_only=True):
    circles: list[Unused] = []
    points: list[PointsAnnotation]
    texts: list[TextAnnotation]


class LinePrimitive(Struct, kw_only=True):
    type: int = 0  # each point joins the next
    pose: Pose = Pose()
    thickness: float = 2.0
    scale_invariant: bool = True  # sizes are in pixels
    points: list[Point3]
    color: Color
    colors: list[Color] = []
    indices: list[int] = []


class TextPrimitive(Struct, kw_only=True):
    pose: Pose
    billboard: bool = True
    font_size: float = 13.0
    scale_invariant: bool = True
    color: Color
    text: str


class SceneEntity(Struct, kw_only=True):
    timestamp: Time
    frame_id: str
    id: str
    lifetime: Time = Time(1, 0)
    frame_locked: bool = True
    metadata: list[Unused] = []
    arrows: list[Unused] = []
    cubes: list[Unused] = []
    spheres: list[Unused] = []
    cylinders: list[Unused] = []
    lines: list[LinePrimitive]
    triangles: list[Unused] = []
    texts: list[TextPrimitive]
    models: list[Unused] = []


class SceneUpdate(Struct, kw_only=True):
    deletions: list[Unused] = []
    entities: list[SceneEntity]
