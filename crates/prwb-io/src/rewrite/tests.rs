use std::fs;
use std::io::{Read, Write};
use std::path::{Path, PathBuf};

use prwb::{Matrix, Silent};
use tempfile::TempDir;

use super::rewrite;
use crate::read::fcs::keywords::Keywords;
use crate::read::{open, read_text_table, samples};
use crate::{DataSet, OutputFolder, ReadOptions, Result, read};

/// Inputs, and their copies in which a value x of column j has become x / 2 + j + 0.125.
struct Trip {
    folder: TempDir,
    copies: Vec<PathBuf>,
    left_out: usize,
}

fn moved(data: &DataSet) -> Vec<Matrix> {
    let one = |points: Matrix| {
        Matrix::from_fn(points.rows(), points.cols(), |i, j| {
            points[(i, j)] / 2.0 + j as f64 + 0.125
        })
    };
    data.measures.iter().map(|measure| one(measure.points())).collect()
}

impl Trip {
    /// Also checks that the copies read back as the new values, within a relative `tolerance`.
    fn of(files: &[(&str, &[u8])], inputs: &[&str], options: &ReadOptions, tolerance: f64) -> Self {
        let folder = tempfile::tempdir().unwrap();
        for (name, bytes) in files {
            let path = folder.path().join(name);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, bytes).unwrap();
        }
        let inputs = Vec::from_iter(inputs.iter().map(|name| folder.path().join(name)));
        let data = read(&inputs, options, &Silent).unwrap();
        let (values, mut left_out) = (moved(&data), 0);
        let mut out = OutputFolder::create(&folder.path().join("out"), &data.paths).unwrap();
        for origin in &data.origins {
            let own = &values[origin.measures.clone()];
            left_out +=
                rewrite(&data, origin, options, own, &mut out, "new".as_ref(), &Silent).unwrap();
        }
        let copies = out.commit().unwrap();

        let whole = [folder.path().join("out/new/table")];
        let again =
            read(if whole[0].is_dir() { &whole } else { &copies }, options, &Silent).unwrap();
        assert_eq!((again.sizes(), &again.columns), (data.sizes(), &data.columns));
        for ((measure, old), expected) in again.measures.iter().zip(&data.measures).zip(&values) {
            assert_eq!(measure.mass(), old.mass());
            for (found, expected) in measure.points().data().iter().zip(expected.data()) {
                assert!(
                    (found - expected).abs() <= tolerance * expected.abs(),
                    "{found} {expected}"
                );
            }
        }
        Self { folder, copies, left_out }
    }

    fn one(name: &str, bytes: &[u8], options: &ReadOptions, tolerance: f64) -> Self {
        Self::of(&[(name, bytes)], &[name], options, tolerance)
    }

    fn text(&self) -> String {
        let mut text = String::new();
        open(&self.copies[0]).unwrap().read_to_string(&mut text).unwrap();
        text
    }

    fn names(&self) -> Vec<&Path> {
        self.copies
            .iter()
            .map(|path| path.strip_prefix(self.folder.path().join("out/new")).unwrap())
            .collect()
    }

    fn read(&self, options: ReadOptions) -> DataSet {
        read(&self.copies, &options, &Silent).unwrap()
    }
}

fn by(group: &str) -> ReadOptions {
    ReadOptions { group: Some(group.into()), drop_missing: true, ..ReadOptions::default() }
}

fn only(column: &str) -> ReadOptions {
    ReadOptions { columns: Some(vec![column.into()]), ..ReadOptions::default() }
}

#[test]
fn a_text_table_changes_only_in_its_coordinates() {
    let old = "Title\r\n\r\n;s;x;w;note\r\n0;b; 1,5 ;1,0;\"a;\nb\"\r\n\r\n1;a;\"3\";2;=1\r\n2;b;NA;1;\r\n3;b;1.000,5;3;c";
    let new = "Title\r\n\r\n;s;x;w;note\r\n0;b; 0,8750 ;1,0;\"a;\nb\"\r\n\r\n1;a;\"1,6250\";2;=1\r\n2;b;NA;1;\r\n3;b;500,3750;3;c";
    let trip =
        Trip::one("a.csv", old.as_bytes(), &ReadOptions { mass: Some("w".into()), ..by("s") }, 0.0);
    assert_eq!((trip.text().as_str(), trip.left_out), (new, 1));
}

#[test]
fn compression_blanks_and_small_measures_survive() {
    let rows: String = (0..2000).map(|i| format!("{}  {i}.25 {}\n", i % 3, i % 7)).collect();
    let mut packed = flate2::write::GzEncoder::new(Vec::new(), Default::default());
    write!(packed, "s x y\nlone 1 1\n{rows}").unwrap();
    let options = ReadOptions { min_points: 2, arcsinh: Some(5.0), ..by("s") };
    let trip = Trip::one("a.txt.gz", &packed.finish().unwrap(), &options, 1e-14);
    assert!(fs::read(&trip.copies[0]).unwrap().starts_with(&[0x1f, 0x8b]));
    assert!(trip.text().starts_with("s x y\nlone 1 1\n0  0.") && trip.left_out == 1);
}

#[test]
fn another_encoding_reads_back_with_the_same_options() {
    let options = ReadOptions { encoding: Some("windows-1252".into()), ..by("s") };
    assert_eq!(
        Trip::one("a.csv", b"s,\xb5\nM\xfcller,2\n", &options, 0.0).read(options).names,
        ["Müller"]
    );
}

#[test]
fn each_file_keeps_its_own_order_of_columns_and_its_folder() {
    let files: [(_, &[u8]); 2] = [("one/s.csv", b"x,y\n2,4\n"), ("two/s.csv", b"z,Y,x\n9,6,8\n")];
    let options = ReadOptions { common_columns: true, ..ReadOptions::default() };
    let trip = Trip::of(&files, &["one", "two"], &options, 0.0);
    assert_eq!(trip.names(), files.map(|(name, _)| Path::new(name)));
    assert_eq!(fs::read_to_string(&trip.copies[1]).unwrap(), "z,Y,x\n9,4.1250,4.1250\n");
}

#[test]
fn a_workbook_becomes_a_table_in_which_text_stays_text() {
    let trip = Trip::one("a.xlsx", &samples::zipped(&samples::workbook()), &by("name"), 0.0);
    assert_eq!(trip.names(), [Path::new("a.csv")]);
    let table = read_text_table(&trip.copies[0], &ReadOptions::default()).unwrap();
    assert_eq!(table.column("note").unwrap(), ["'=1+1"; 3]);
    assert_eq!(table.column("name").unwrap(), ["b, c", "a", "a"]);
}

#[test]
fn arrays_keep_their_shape_and_their_other_columns() {
    let array = samples::npy("<i2", true, "2, 2, 3", &Vec::from_iter(0..24));
    let old = Trip::one("a.npy", &array, &only("x2"), 0.0);
    let untouched =
        |paths: &[PathBuf]| read(paths, &only("x3"), &Silent).unwrap().measures[1].points();
    assert_eq!(untouched(&old.copies), untouched(&[old.folder.path().join("a.npy")]));

    let title = samples::npy("|S2", false, "", b"hi");
    let single = samples::npy("<f4", false, "1, 3", &[0; 12]);
    let archive = samples::zipped(&vec![("p.npy", array), ("title.npy", title), ("q.npy", single)]);
    let data =
        Trip::one("a.npz", &archive, &ReadOptions::default(), 0.0).read(ReadOptions::default());
    assert_eq!(data.names, ["p/0", "p/1", "q"]);
    assert!(data.notes[0].to_string().contains("title"));
    Trip::one(
        "a.npz",
        &samples::zipped(&samples::sparse("csr", "2,")),
        &ReadOptions::default(),
        0.0,
    );
}

#[test]
fn fcs_keeps_its_keywords_and_its_other_channels() {
    let compensated =
        |options: ReadOptions| ReadOptions { compensate: true, arcsinh: Some(5.0), ..options };
    let trip = Trip::one("a.fcs", &samples::integer_fcs(), &compensated(only("c")), 1e-12);
    let old = [trip.folder.path().join("a.fcs")];
    for (options, tolerance) in [(only("Time"), 0.0), (compensated(only("a/b")), 1e-12)] {
        let [old, new] = [&old[..], &trip.copies]
            .map(|paths| read(paths, &options, &Silent).unwrap().measures[0].points());
        assert!(old.data().iter().zip(new.data()).all(|(a, b)| (a - b).abs() <= tolerance));
    }
    let keywords = Keywords::read(&fs::read(&trip.copies[0]).unwrap(), None).unwrap();
    let kept = ["DONOR", "$P2G", "$SPILLOVER", "$P1E", "$P1R", "$ORIGINALITY"]
        .map(|key| keywords.text(key).unwrap());
    assert_eq!(kept, ["Müller", "2", "2,a/b,c,1,0.1,0.2,1", "0,0", "10000", "DataModified"]);

    Trip::one("a.fcs", &samples::mixed_fcs(), &ReadOptions::default(), 0.0);
    let trip = Trip::one("a.lmd", &samples::coulter(), &compensated(ReadOptions::default()), 1e-12);
    assert_eq!(trip.names(), [Path::new("a.fcs")]);
}

#[test]
fn parquet_keeps_its_other_columns_and_its_dropped_rows() {
    let trip = Trip::one("a.parquet", &samples::parquet(), &by("name"), 0.0);
    assert_eq!(trip.left_out, 2);
    let data = trip.read(ReadOptions {
        group: Some("key".into()),
        label: Some("day".into()),
        ..only("n")
    });
    assert_eq!(data.names, [(1u64 << 60).to_string(), ((1u64 << 60) + 1).to_string()]);
    assert_eq!(data.labels.unwrap(), ["2022-01-08", "2022-01-09"]);
    assert_eq!([0, 1].map(|l| data.measures[l].points().into_data()), [[2.625; 2], [4.0; 2]]);
}

#[test]
fn a_folder_of_parts_is_written_as_one() {
    let part = samples::parquet();
    let files = [("table/s=p/0.parquet", &part[..]), ("table/s=q/0.parquet", &part[..])];
    let trip =
        Trip::of(&files, &["table"], &ReadOptions { group: Some("s".into()), ..only("v_2") }, 0.0);
    assert_eq!(trip.names(), files.map(|(name, _)| Path::new(name)));
}

#[test]
fn values_that_do_not_fit_are_refused_and_nothing_is_written() {
    let folder = tempfile::tempdir().unwrap();
    let (inputs, options) = (
        [folder.path().join("a.csv")],
        ReadOptions { arcsinh: Some(1.0), ..ReadOptions::default() },
    );
    fs::write(&inputs[0], "x\n1\n").unwrap();
    let data = read(&inputs, &options, &Silent).unwrap();
    let attempt = |values: &[Matrix], within: &str| -> Result<_> {
        let mut out = OutputFolder::create(folder.path(), &data.paths)?;
        rewrite(&data, &data.origins[0], &options, values, &mut out, within.as_ref(), &Silent)
    };
    let filled = |rows: usize, value: f64| Matrix::from_fn(rows, 1, |_, _| value);
    for (values, within, message) in [
        (vec![], "new", "given for 0 measures"),
        (vec![filled(1, 0.0), filled(1, 0.0)], "new", "given for 2 measures"),
        (vec![filled(2, 0.0)], "new", "has the shape (1, 1), but its new values have (2, 1)"),
        (vec![filled(1, 800.0)], "new", "row 1, column \"x\": the new value inf cannot be stored"),
        (vec![filled(1, f64::NAN)], "new", "the new value NaN"),
        (vec![filled(1, 0.0)], "", "is an input"),
    ] {
        let error = attempt(&values, within).unwrap_err().to_string();
        assert!(error.contains(message), "{error}");
    }
    assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 1);
}
