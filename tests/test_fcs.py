"""The FCS reader, against flowio and against the standard's formulas."""

import re

import flowio
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import prwb


def write(path, events, keywords, version="3.0", offsets_in_header=True, encoding="utf-8"):
    """Writes a record array as list-mode data, with its fields as the channels."""
    kinds = [events.dtype[name] for name in events.dtype.names]
    text = {
        "$MODE": "L",
        "$DATATYPE": "I" if kinds[0].kind == "u" else {4: "F", 8: "D"}[kinds[0].itemsize],
        "$BYTEORD": "4,3,2,1" if any(kind.byteorder == ">" for kind in kinds) else "1,2,3,4",
        "$PAR": len(kinds),
        "$TOT": len(events),
        "$NEXTDATA": 0,
        "$BEGINDATA": 2000,
        "$ENDDATA": 2000 + events.nbytes - 1,
    }
    for n, (name, kind) in enumerate(zip(events.dtype.names, kinds), 1):
        text |= {f"$P{n}N": name, f"$P{n}B": 8 * kind.itemsize, f"$P{n}E": "0,0"}
        text[f"$P{n}R"] = 256**kind.itemsize
    words = [str(word).replace("/", "//") for pair in (text | keywords).items() for word in pair]
    segment = ("/" + "/".join(words) + "/").encode(encoding)
    data = [text["$BEGINDATA"], text["$ENDDATA"]] if offsets_in_header else [0, 0]
    offsets = "".join(f"{offset:8}" for offset in [58, 57 + len(segment), *data, 0, 0])
    path.write_bytes(
        (f"FCS{version}    {offsets}".encode() + segment).ljust(2000) + events.tobytes()
    )
    return path


def events(types, names=("a", "b", "c"), count=1500):
    values = np.random.default_rng(0).integers(0, 250, (len(types), count))
    return np.rec.fromarrays(values, dtype=list(zip(names, types)))


def matrix(records):
    return np.array(records.tolist(), float)


@pytest.mark.parametrize("order", "<>")
@pytest.mark.parametrize("types", ["f4 f4 f4", "f8 f8 f8", "u2 u2 u2", "u4 u4 u4", "u2 u1 u4"])
@pytest.mark.parametrize(("version", "in_header"), [("2.0", True), ("3.0", True), ("3.1", False)])
def test_every_storage_agrees_with_flowio(tmp_path, order, types, version, in_header):
    records = events([order + kind for kind in types.split()])
    path = write(tmp_path / "a.fcs", records, {"$P2G": 4}, version, in_header)
    points = prwb.read(path)[0].points
    assert_array_equal(points, matrix(records) / [1, 4, 1])
    assert_array_equal(points, flowio.FlowData(path, ignore_offset_discrepancy=True).as_array())


def test_logarithmic_amplifiers_and_unused_bits(tmp_path):
    records = events([">u2"] * 3)
    expected = matrix(records)
    expected[:, :2] = [1, 0.1] * 10 ** ([4, 2.5] * expected[:, :2] / 1024)
    records["c"] += 1024
    keywords = {"$P1E": "4,0", "$P2E": "2.5,0.1", "$P1R": 1024, "$P2R": 1024, "$P3R": 1024}
    path = write(tmp_path / "a.fcs", records, keywords)
    assert_allclose(prwb.read(path)[0].points, expected)
    assert_allclose(flowio.FlowData(path).as_array(), expected)


def test_markers_name_the_columns_and_match_across_files(tmp_path):
    first = events(["f4"] * 3, ["FL1", "FL2", "Time"])
    second = events(["f4"] * 3, ["Time", "FL7", "FL8"])
    write(tmp_path / "a.fcs", first, {"$P1S": "CD4/CD8", "$P2S": "TCRγδ"})
    write(tmp_path / "b.fcs", second, {"$P2S": "TCRγδ", "$P3S": "CD4/CD8"})
    data = prwb.read(tmp_path)
    assert data.columns == ["CD4/CD8", "TCRγδ"]
    assert data.notes == ["Skipped 1 column of bookkeeping: Time."]
    assert_array_equal(data["b"].points, matrix(second)[:, [2, 1]])
    assert prwb.read(tmp_path / "a.fcs", columns=["Time", "FL1"]).columns == ["Time", "CD4/CD8"]


@pytest.mark.parametrize("encoding", ["utf-8", "latin-1"])
def test_empty_values_beside_escapes_in_either_encoding(tmp_path, encoding):
    keywords = {"$P1S": "", "NOTE": "", "$P2S": "CD16/56", "$P3S": "IFN-µ", "LAST": ""}
    path = write(tmp_path / "a.fcs", events(["f4"] * 3), keywords, encoding=encoding)
    assert prwb.read(path).columns == ["a", "CD16/56", "IFN-µ"]


def test_a_stated_encoding_holds_for_fcs_text(tmp_path):
    path = write(tmp_path / "a.fcs", events(["f4"] * 3), {"$P1S": "細胞"}, encoding="shift-jis")
    assert prwb.read(path, encoding="shift_jis").columns[0] == "細胞"


def test_version_3_2_has_a_type_for_each_channel(tmp_path):
    records = events(["f4", "u4", "f8", "u2"], "abcd")
    records["b"] += 2**24 + 1
    keywords = {"$P2DATATYPE": "I", "$P3DATATYPE": "D", "$P4DATATYPE": "I", "$P4TYPE": "Time"}
    points = prwb.read(write(tmp_path / "a.fcs", records, keywords, "3.2"))[0].points
    assert_array_equal(points, matrix(records)[:, :3])


@pytest.mark.parametrize("kind", ["f4", "f8"])
def test_floats_are_linear_whatever_their_amplifier(tmp_path, kind):
    records = events([kind] * 3)
    path = write(tmp_path / "a.fcs", records, {"$P1E": "4,0", "$P1R": 1024})
    assert_array_equal(prwb.read(path)[0].points, matrix(records))


def test_counters_and_clocks_are_known_by_either_name(tmp_path):
    records = events(["f4"] * 7, ["HDR-CE", "HDR-SE", "HDR-V", "P4", "Time", "FSC-W", "FL1"])
    keywords = {"$P4S": "Event Count", "$P5S": "Seconds", "$P6S": "Width"}
    assert prwb.read(write(tmp_path / "a.fcs", records, keywords)).columns == ["Width", "FL1"]


@pytest.mark.parametrize("shift", [46, -1900])
@pytest.mark.parametrize("trailer", [b"", b"other" * 99])
@pytest.mark.parametrize("wrong", ["header", "text"])
def test_of_two_offsets_the_one_that_fits_is_read(tmp_path, shift, trailer, wrong):
    records = events(["f4"] * 3)
    first, last = 2000 + shift, 1999 + shift + records.nbytes
    keywords = {"$BEGINDATA": first, "$ENDDATA": last} if wrong == "text" else {}
    file = bytearray(write(tmp_path / "a.fcs", records, keywords).read_bytes())
    if wrong == "header":
        file[26:42] = f"{first:8}{last:8}".encode()
    (tmp_path / "a.fcs").write_bytes(file + trailer)
    assert_array_equal(prwb.read(tmp_path / "a.fcs")[0].points, matrix(records))


@pytest.mark.parametrize(
    ("coarse", "full"),
    [
        (["FS Lin", "FL2 Log", "FL1 Log"], ["FS", "FL1", "FL2"]),
        (["FS INT LIN", "FL2 INT LOG", "FL1 INT LOG"], ["FS-A", "FL1-A", "FL2-A"]),
    ],
)
def test_coulter_files_have_their_values_and_their_names_apart(tmp_path, coarse, full):
    keywords = {"$P1S": coarse[0], "$P2S": "CD4", "$P3S": "CD3", "$P1B": 10, "$DFC1TO2": "11.2"}
    path = tmp_path / "a.lmd"
    first = write(
        path, events(["u2"] * 3, coarse), keywords | {"$NEXTDATA": 12000}, "2.0"
    ).read_bytes()
    records = events(["u4"] * 3, full)
    records[full[1]] *= 1000
    path.write_bytes(first.ljust(12000) + write(path, records, {}).read_bytes())
    data, expected = prwb.read(path), matrix(records)
    assert data.columns == [full[0], "CD3", "CD4"]
    assert_array_equal(data[0].points, expected)
    expected[:, 2] -= 0.112 * expected[:, 1]
    assert_allclose(prwb.read(path, compensate=True)[0].points, expected, atol=1e-8)


def test_other_data_sets_are_other_samples(tmp_path):
    records, path = events(["f4"] * 3), tmp_path / "a.fcs"
    first = write(path, records, {"$NEXTDATA": 20000}).read_bytes()
    path.write_bytes(first + write(path, records[::-1], {}).read_bytes())
    data = prwb.read(path)
    assert_array_equal(data[0].points, matrix(records))
    assert data.notes == ["Read only the first data set of each FCS file."]


def test_files_with_the_same_detectors_and_other_markers(tmp_path):
    records = events(["f4"] * 3, ["FSC", "FL1", "FL2"])
    write(tmp_path / "a.fcs", records, {"$P1S": "Size", "$P2S": "CD4", "$P3S": "CD8"})
    write(tmp_path / "b.fcs", records, {"$P1S": "Size", "$P2S": "CD8", "$P3S": "CD4 PE"})
    data = prwb.read(tmp_path, columns=["FL2", "FL1", "FSC"])
    assert data.columns == ["FL2", "FL1", "Size"]
    assert_array_equal([m.points for m in data], [matrix(records)[:, ::-1]] * 2)
    message = r"b.fcs lacks CD4 and has CD4 PE\. common_columns=True .* detectors, FSC, FL1, FL2"
    with pytest.raises(ValueError, match=message):
        prwb.read(tmp_path)


def test_a_file_that_lacks_a_channel(tmp_path):
    for name, channels in [("p", "ac"), ("q", "abc"), ("r", "abc")]:
        write(tmp_path / f"{name}.fcs", events(["f4"] * len(channels), channels), {})
    with pytest.raises(
        ValueError, match=r"Unlike \S*q.fcs, \S*p.fcs lacks b\. common_columns=True"
    ):
        prwb.read(tmp_path)
    data = prwb.read(tmp_path, common_columns=True)
    assert (data.columns, data.notes) == (["a", "c"], ["Skipped 1 column that some files lack: b."])
    assert_array_equal(data["r"].points, matrix(events(["f4"] * 3))[:, [0, 2]])


@pytest.mark.parametrize("keyword", ["$SPILLOVER", "SPILL"])
def test_compensation_undoes_the_spillover_before_arcsinh(tmp_path, keyword):
    records = events(["f8"] * 3)
    pure = matrix(records)
    records["c"], records["a"] = (pure[:, [2, 0]] @ [[1, 0.3], [0.05, 1]]).T
    path = write(tmp_path / "a.fcs", records, {keyword: "2,c,a,1,0.3,0.05,1"})
    points = prwb.read(path, compensate=True, arcsinh=5)[0].points
    assert_allclose(points, np.arcsinh(pure / 5), atol=1e-12)
    assert "compensate=True" in prwb.read(path).notes[0]


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"$TOT": 10**12}, "$TOT promises 1,000,000,000,000 events, but the DATA segment holds"),
        ({"$PAR": 10**12}, "the keyword $P4B is missing"),
        ({"$MODE": "U"}, "the file holds histograms"),
        ({"$DATATYPE": "A"}, "$DATATYPE is A"),
        ({"$BYTEORD": "3,4,1,2"}, 'the keyword $BYTEORD has the value "3,4,1,2"'),
        ({"$BEGINDATA": 1990}, "the header puts DATA at byte 2000, but $BEGINDATA"),
        ({"SPILL": "2,a,b,1,1,1,1"}, "the matrix of SPILL has no inverse"),
        ({"SPILL": "1,z,1"}, 'SPILL names "z"'),
        ({}, "compensate=True needs a spillover matrix"),
    ],
)
def test_a_broken_file_is_refused(tmp_path, keywords, message):
    with pytest.raises(ValueError, match=re.escape(f"a.fcs: {message}")):
        prwb.read(write(tmp_path / "a.fcs", events(["f4"] * 3), keywords), compensate=True)


def test_a_truncated_file_is_refused(tmp_path):
    whole = write(tmp_path / "a.fcs", events(["f4"] * 3), {}).read_bytes()
    for length in [30, 100, 3000, len(whole) - 1]:
        (tmp_path / "a.fcs").write_bytes(whole[:length])
        with pytest.raises(ValueError, match="truncated|promises"):
            prwb.read(tmp_path / "a.fcs")


def test_real_files_agree_with_flowio(data):
    samples = prwb.read(data / "aml", label_file=data / "aml/labels.csv")
    assert sorted(samples.labels) == ["aml"] * 10 + ["normal"] * 10
    for sample in samples:
        theirs = flowio.FlowData(data / f"aml/{sample.name}.fcs")
        assert samples.columns == theirs.pns_labels
        assert_allclose(sample.points, theirs.as_array(), rtol=1e-7)


def test_real_instruments(data):
    def read(name, **options):
        found = prwb.read(data / "instruments" / name, **options)
        return dict(zip(found.columns, found[0].points.T))

    assert read("canto.fcs")["CD8"].max() == pytest.approx(3487.56, abs=0.01)
    assert list(read("macsquant.fcs"))[0] == "FSC-A"
    # The cytometer counts its events, which a wrong offset would scramble.
    assert (np.diff(read("cyan.fcs", columns="Event Count")["Event Count"]) > 0).all()
    assert len(np.unique(read("coulter.lmd")["FL3"])) > 1024

    # The first data set has the compensated values on a scale of 1,024 logarithmic steps.
    steps = np.fromfile(data / "instruments/fc500.lmd", "<u2", 4 * 27072, offset=8192)[3::4]
    bright = (steps > 600) & (steps < 1000)
    found = read("fc500.lmd", compensate=True)["CD4-PE"][bright]
    assert np.median(np.abs(found / (104.8576 * 10 ** (steps[bright] / 256)) - 1)) < 0.02
