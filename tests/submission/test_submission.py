import io
import tarfile

import pytest

from tieng.errors import TiengError
from tieng.submission.archive import pack
from tieng.submission.validate import validate

RUN = ["a 1 0.0 0.3 xin 0.9", "a 1 0.3 0.3 chào", "b 1 0 1 ba"]


@pytest.fixture
def audio(tmp_path):
    (tmp_path / "audio").mkdir()
    for name in ("a.wav", "b.wav", "._a.wav", "notes.txt"):
        (tmp_path / "audio" / name).touch()
    return tmp_path / "audio"


def test_good_files_pass(write, audio):
    assert validate(write("s.tsv", "a.wav\tneutral\txin chào", "b.wav\tnegative\t"), audio).ok
    assert str(validate(write("run.txt", ";; run", *RUN), audio)) == "valid"


@pytest.mark.parametrize(
    ("line", "problem"),
    [
        ("\ufeffb.wav\tneutral\tba", "line 1: a byte-order mark"),
        ("path\temotion\ttext", "header"),
        ("b.wav\tneutral\tĐi", "upper case"),
        ("b.wav\tneutral\tnăm 2025", "digits"),
        ("b.wav\tneutral\tba\u0300", "NFC"),
        ("b.wav\tangry\tba", "emotion label"),
        ("b.wav\tba", "three columns"),
        ("b\tneutral\tba", "extension"),
        ("x/b.wav\tneutral\tba", "folder"),
        ("a.wav\tneutral\tba", "line 2: duplicate"),
        ("c.wav\tneutral\tba", "missing of the audio files: b.wav"),
        ("c.wav\tneutral\tba", "extra, not among the audio files: c.wav"),
    ],
)
def test_faults_in_a_tsv(write, audio, line, problem):
    assert problem in "\n".join(validate(write("s.tsv", line, "a.wav\tneutral\tba"), audio).problems)


@pytest.mark.parametrize(
    ("line", "problem"),
    [
        ("a 1 5 1 ba", "out of order"),
        ("B 1 5 1 ba", "out of order"),
        ("b A 5 1 ba", "channel"),
        ("b.wav 1 5 1 ba", "file id"),
        ("b 1 5 -1 ba", "seconds"),
        ("b 1 5 1 ba 1e-05", "confidence"),
        ("b 1 5 1 20", "digits"),
        (" b 1 5 1 ba", "columns"),
        ("", "blank line"),
    ],
)
def test_faults_in_a_ctm_are_found_and_not_packed(write, tmp_path, line, problem):
    run = write("run.ctm", *RUN, line)
    assert problem in validate(run).problems[0]
    with pytest.raises(TiengError, match=f"line 4: .*{problem}"):
        pack(write("good.ctm", *RUN), [run], tmp_path / "runs.tar.gz")
    assert not (tmp_path / "runs.tar.gz").exists()


@pytest.mark.parametrize(
    ("content", "problem"), [("a.wav\tneutral\tbà".encode("utf-16"), "UTF-8"), (b"", "no results")]
)
def test_unreadable_files(tmp_path, content, problem):
    (tmp_path / "s.tsv").write_bytes(content)
    assert problem in validate(tmp_path / "s.tsv").problems[0]


def test_the_primary_run_is_marked_and_latest(write, tmp_path, audio):
    primary, other, output = write("p.ctm", *RUN), write("c.ctm", *RUN[1:]), tmp_path / "runs.tar.gz"
    names = pack(primary, [other, other], output, "team_{role}")
    assert names == ["team_PRIMARY.ctm", "team_CONTRASTIVE1.ctm", "team_CONTRASTIVE2.ctm"]
    with tarfile.open(output, "r:gz") as archive:
        assert archive.extractfile(max(archive, key=lambda run: run.mtime)).read() == primary.read_bytes()
    result = validate(output, audio)
    assert result.ok and result.notes == [f"{output}: the primary run is team_PRIMARY.ctm, as marked"]
    output.write_bytes(output.read_bytes()[:-6])
    assert "not a whole" in validate(output).problems[0]


@pytest.mark.parametrize("name", ["run.ctm", "../{role}.ctm", "primary_{role}.ctm"])
def test_bad_member_names(write, tmp_path, name):
    with pytest.raises(TiengError, match="member name"):
        pack(write("p.ctm", *RUN), [], tmp_path / "runs.tar.gz", name)


def test_a_run_is_not_overwritten_by_its_archive(write):
    run = write("p.ctm", *RUN)
    with pytest.raises(TiengError, match="one of the inputs"):
        pack(run, [], run)


@pytest.mark.parametrize(
    ("times", "ok", "message"),
    [
        ({"x.ctm": 2, "y.ctm": 1}, True, "the latest is primary: x.ctm"),
        ({"x.ctm": 1, "y.ctm": 1}, False, "equally recent"),
        ({"primary.ctm": 1, "y.ctm": 2}, True, "not the latest"),
        ({"primary1.ctm": 1, "PRIMARY2.ctm": 2}, False, "more than one"),
        ({"../x.ctm": 1}, False, "plain file"),
        ({"README": 1}, False, "no .ctm run"),
    ],
)
def test_other_peoples_archives(tmp_path, times, ok, message):
    content = "\n".join(RUN).encode()
    with tarfile.open(tmp_path / "runs.tgz", "w:gz") as archive:
        for name, time in times.items():
            member = tarfile.TarInfo(name)
            member.size, member.mtime = len(content), time
            archive.addfile(member, io.BytesIO(content))
    result = validate(tmp_path / "runs.tgz")
    assert result.ok == ok and message in str(result)
