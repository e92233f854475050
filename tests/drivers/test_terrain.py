import sys

import numpy as np
import pytest

from airwatch.core.errors import InputError
from airwatch.daemon.config import load_config
from airwatch.drivers.terrain import load_terrain, read_grid

rasterio = pytest.importorskip("rasterio")
warp = pytest.importorskip("rasterio.warp")

SIDE = 60


def slope_m(lat_deg, lon_deg, centre):
    return 500 + 9000 * (lat_deg - centre[0]) + 4000 * ((lon_deg - centre[1] + 180) % 360 - 180)


def write(
    path, crs="EPSG:4326", centre=(47, 8), cell=3e-4, turn_deg=0, flip=1, encode=None, band=(), **options
):
    (x,), (y,) = warp.transform("EPSG:4326", crs, [centre[1]], [centre[0]])
    affine = rasterio.Affine
    transform = affine.translation(x, y) @ affine.rotation(turn_deg) @ affine.scale(cell, -cell * flip)
    transform @= affine.translation(-SIDE / 2, -SIDE / 2)
    rows, columns = np.indices((SIDE, SIDE)).reshape(2, -1) + 0.5
    lon_deg, lat_deg = map(np.array, warp.transform(crs, "EPSG:4326", *(transform @ (columns, rows))))
    heights = slope_m(lat_deg, lon_deg, centre).reshape(SIDE, SIDE).astype(np.float32)
    heights = encode(heights) if encode else heights
    bands = heights.reshape(-1, SIDE, SIDE)
    with rasterio.open(
        path, "w", "GTiff", SIDE, SIDE, len(bands), crs, transform, heights.dtype, **options
    ) as file:
        file.write(bands)
        for name, value in dict(band).items():
            setattr(file, name, [value])
    return path


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"flip": -1},
        {"centre": (-17, 180)},
        {"crs": "EPSG:4269", "centre": (40, -105)},
        {"crs": "EPSG:4326+3855"},
        {"crs": "EPSG:32632", "cell": 30, "compress": "deflate", "predictor": 3, "tiled": True},
        {"crs": "EPSG:32632", "cell": 30, "turn_deg": 30, "bigtiff": "yes", "endianness": "big"},
        {"crs": "EPSG:32760", "cell": 30, "centre": (-17, 179.999)},
        {"crs": "EPSG:2056", "cell": 25, "encode": lambda h: np.rint(h).astype(np.int16), "compress": "lzw"},
        {
            "crs": "EPSG:3857",
            "cell": 40,
            "encode": lambda h: h.astype(np.float64),
            "band": {"units": "metre"},
        },
        {"encode": lambda h: (10 * h - 1000).astype(np.uint16), "band": {"scales": 0.1, "offsets": 100}},
        {"encode": lambda h: h / 0.3048, "band": {"units": "ft"}},
        {"crs": "EPSG:2232+6360", "cell": 100, "centre": (39, -105), "encode": lambda h: h / 0.3048},
    ],
    ids=lambda keys: " ".join(f"{key}={value}" for key, value in keys.items() if key != "encode"),
)
def test_any_map_and_encoding_gives_the_same_heights(tmp_path, options):
    grid, centre = read_grid(write(tmp_path / "höhe 1.tif", **options)), options.get("centre", (47, 8))
    lat_deg, lon_deg = (np.random.default_rng(0).uniform(-0.003, 0.003, (50, 2)) + centre).T
    lon_deg = (lon_deg + 180) % 360 - 180
    assert grid.at(lat_deg, lon_deg) == pytest.approx(slope_m(lat_deg, lon_deg, centre), abs=0.6)
    assert np.isnan(grid.at(np.add(centre[0], [0.1, -0.1, 0, 0]), np.add(centre[1], [0, 0, 0.1, -0.1]))).all()


@pytest.mark.parametrize(("void", "declared"), [(0, 0), (np.nan, None), (-32768, None), (-3.4e38, -3.4e38)])
@pytest.mark.parametrize("place", [{}, {"crs": "EPSG:32632", "cell": 30}], ids=str)
def test_a_void_is_unknown_and_never_a_pit(tmp_path, void, declared, place):
    def holed(heights):
        heights[25:35, 25:35] = void
        return heights

    grid = read_grid(write(tmp_path / "a.tif", encode=holed, nodata=declared, **place))
    heights_m = grid.at(np.linspace(46.995, 47.005, 201), np.full(201, 8.0))
    assert np.isnan(heights_m[100]) and 450 < np.nanmin(heights_m) < 460


def test_what_is_no_elevation_model_is_refused_with_its_cause(tmp_path, monkeypatch):
    path = tmp_path / "a.tif"

    def refused(words):
        with pytest.raises(InputError, match=words):
            read_grid(path)

    refused("Cannot read")
    path.write_text(
        '<VRTDataset rasterXSize="2" rasterYSize="2"><VRTRasterBand dataType="Float32"/></VRTDataset>'
    )
    refused("not a whole GeoTIFF")
    path.write_bytes(write(path).read_bytes()[:5000])
    refused("not a whole GeoTIFF")
    write(path, encode=lambda h: np.stack([h] * 3))
    refused("a picture")
    write(path, encode=lambda h: (h / 4).astype(np.uint8))
    refused("a picture")
    write(path, encode=lambda h: h * 100)
    refused("no height from")
    write(path, "EPSG:2232", (39, -105), 100)
    refused("no unit")
    write(path, "EPSG:3413", (90, 0), 100)
    refused("pole")
    with pytest.warns(rasterio.errors.NotGeoreferencedWarning):
        rasterio.open(path, "w", "GTiff", 9, 9, 1, dtype="int16").close()
        refused("where it lies")
        rasterio.open(
            path, "w", "GTiff", 50_000, 50_000, 1, dtype="int16", tiled=True, sparse_ok=True
        ).close()
    refused("crop it")
    monkeypatch.setitem(sys.modules, "rasterio", None)
    refused("`terrain` extra")


def test_the_configuration_names_the_datum_and_its_path_starts_at_its_folder(tmp_path):
    def load(keys):
        (tmp_path / "c.toml").write_text(f'[sensors.ins]\nkind = "ins"\nsource = "ring:a"\n[landing]\n{keys}')
        return load_terrain(load_config(tmp_path / "c.toml").landing)

    write(tmp_path / "a.tif")
    terrain = load('terrain = "a.tif"\nterrain_datum = "ellipsoid"')
    assert terrain.datum == "ellipsoid"
    assert terrain.heights_m(np.array([47.0]), np.array([8.0])) == pytest.approx(500, abs=0.01)
    assert load("") is None and load("ground_msl_m = 0").heights == 0
    for keys, words in (
        ('terrain = "a.tif"', "terrain_datum"),
        ('terrain = "a"\nground_msl_m = 1', "only one"),
    ):
        with pytest.raises(InputError, match=words):
            load(keys)
