import msgspec
import pytest

from airwatch.core.errors import InputError
from airwatch.lab.labels import read_clips
from airwatch.lab.tables import read_table


class Row(msgspec.Struct):
    clip: str
    frame: int
    x_m: float
    note: str | None = None


def read(tmp_path, text):
    (tmp_path / "t.csv").write_bytes(text.encode())
    return read_table(tmp_path / "t.csv", Row)


@pytest.mark.parametrize(
    "text",
    [
        "clip,frame,x_m\n007,3,0.5\n",
        "\ufeffClip, Frame ,X_M\r\n\r\n 007 , 3 , 0.5\r\n,,\r\n",
        "sep=;\nMy labels\n\nclip;frame;x m\n007;3;0.5",
        "clip;frame;x_m\n007;3;0,5\n",
        'x_m\textra\tclip\tframe\n.50\tx\t"007"\t3.0\n',
        "clip,frame,x_m,\n# first flight\n007,+03,5E-1,\nclip,frame,x_m,\n",
    ],
)
def test_a_table_as_people_save_it_reads_the_same(tmp_path, text):
    assert read(tmp_path, text) == [Row("007", 3, 0.5)]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("clip,frame\na,1\n", "columns clip, frame, x_m"),
        ("clip,frame,x_m\na,1,0,5\n", "line 2 has more cells"),
        ("clip,frame,x_m\n\na,one,5\n", "line 3.*frame"),
        ("clip,frame,x_m\na,1,nan\n", "line 2.*x_m"),
        ("clip,frame,x_m\na,1.5,2\n", "line 2.*frame"),
        ("clip;frame;x_m\na;1;1,250\n", "line 2.*1,250"),
        ("clip,frame,x_m\na,1\n", "line 2.*x_m"),
        ("clip,frame,x_m,x_m\na,1,2,3\n", "two columns called x_m"),
    ],
)
def test_what_is_ambiguous_or_wrong_is_named(tmp_path, text, words):
    with pytest.raises(InputError, match=words):
        read(tmp_path, text)


def test_a_label_that_fits_two_files_is_refused(tmp_path):
    for name in ("a.png", "a.jpg"):
        (tmp_path / name).touch()
    (tmp_path / "labels.csv").write_text("clip,frame,class,x,y,w,h\na,0,drone,1,1,5,5\n")
    with pytest.raises(InputError, match="fits several files"):
        read_clips(tmp_path)
    (tmp_path / "labels.csv").write_text("clip,frame,class,x,y,w,h\na.jpg,0,drone,1,1,5,5\n")
    assert [clip.path.name for clip in read_clips(tmp_path) if clip.labels] == ["a.jpg"]
