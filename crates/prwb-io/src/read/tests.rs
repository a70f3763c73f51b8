//! Round trips and fuzzing. The Python tests have the cases, and the files of other libraries.
//!
//! For a long run of the fuzzer with a new seed:
//! `PROPTEST_CASES=1000000 PROPTEST_RNG_SEED=1 cargo test --release -p prwb-io damaged`

use std::path::PathBuf;

use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::RngSeed;
use prwb::Silent;

use super::{DataSet, ReadOptions, SampleSheet, read, read_text_table, samples};
use crate::Result;

fn saved<T>(bytes: &[u8], name: &str, reader: impl FnOnce(PathBuf) -> T) -> T {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join(name), bytes).unwrap();
    reader(folder.path().join(name))
}

fn read_bytes(bytes: &[u8], name: &str, options: &ReadOptions) -> Result<DataSet> {
    saved(bytes, name, |path| read(&[path], options, &Silent))
}

fn grouped() -> ReadOptions {
    ReadOptions { group: Some("name".into()), ..ReadOptions::default() }
}

/// `PROPTEST_CASES` sets the length of a run, and `PROPTEST_RNG_SEED` its seed.
fn config() -> ProptestConfig {
    let config = ProptestConfig { failure_persistence: None, ..ProptestConfig::default() };
    match config.rng_seed {
        RngSeed::Random => ProptestConfig { rng_seed: RngSeed::Fixed(0), ..config },
        _ => config,
    }
}

/// A table as the `csv` crate writes it.
fn table(rows: &[Vec<String>], separator: u8, line_end: usize, quote_all: bool) -> Vec<u8> {
    use csv::{QuoteStyle, Terminator};
    let mut writer = csv::WriterBuilder::new()
        .delimiter(separator)
        .terminator([Terminator::CRLF, Terminator::Any(b'\n'), Terminator::Any(b'\r')][line_end])
        .quote_style(if quote_all { QuoteStyle::Always } else { QuoteStyle::NonNumeric })
        .from_writer(Vec::new());
    rows.iter().for_each(|row| writer.write_record(row).unwrap());
    writer.into_inner().unwrap()
}

/// A sound file, or the members of a sound archive, which are packed once they are damaged.
#[derive(Clone, Debug)]
enum Seed {
    File(Vec<u8>),
    Archive(samples::Members),
}

impl Seed {
    fn bytes(self, member: usize, damage: impl FnOnce(&mut Vec<u8>)) -> Vec<u8> {
        match self {
            Self::File(mut bytes) => {
                damage(&mut bytes);
                bytes
            }
            Self::Archive(mut members) => {
                let count = members.len();
                damage(&mut members[member % count].1);
                samples::zipped(&members)
            }
        }
    }
}

/// A seed of each format, with its name and options.
fn seeds() -> Vec<(Seed, &'static str, ReadOptions)> {
    use Seed::{Archive, File};
    let plain = ReadOptions::default;
    let compensated = || ReadOptions { compensate: true, ..plain() };
    let array = samples::npy(">i2", true, "2, 2, 3", &[1; 24]);
    let weighted = ReadOptions {
        mass: Some("m".into()),
        label: Some("l".into()),
        drop_missing: true,
        ..grouped()
    };
    let titled = b"Title\n\n,name,x,y\n0,\"a \"\"b\"\"\",1.5,2\r\n1,c,3,4e2\nTotal,,4.5,402\n";
    let german = b"sep=;\nname;m;l;x\na;1;k;1.234,5\nb;2;j;NA\na;0;k;-2,5\nb;1;j;3\n";
    let phased = ReadOptions { phases: Some(2), phase: Some(1), ..plain() };
    let dated = ReadOptions { drop_missing: true, label: Some("day".into()), ..grouped() };
    vec![
        (File(titled.into()), "a.csv", plain()),
        (File(german.into()), "a.csv", weighted),
        (File(b"# x y\n1 2\n3\t4\n".into()), "a.txt", plain()),
        (File(b"0,1,2\n1.5,2,3\n4,5.5,6\n".into()), "a.csv", plain()),
        (File(samples::integer_fcs()), "a.fcs", compensated()),
        (File(samples::mixed_fcs()), "a.fcs", plain()),
        (File(samples::coulter()), "a.lmd", compensated()),
        (File(samples::zipped(&vec![("a.npy", array.clone())])), "a.npz", plain()),
        (File(array), "a.npy", plain()),
        (Archive(samples::sparse("csr", "2,")), "a.npz", plain()),
        (Archive(samples::sparse("coo", "2,")), "a.npz", plain()),
        (Archive(samples::sparse("bsr", "2, 1, 1")), "a.npz", plain()),
        (Archive(samples::sparse("dia", "1, 2")), "a.npz", plain()),
        (Archive(samples::workbook()), "a.xlsx", grouped()),
        (File(samples::zipped(&samples::workbook())), "a.xlsx", plain()),
        (File(samples::parquet()), "a.parquet", dated),
        (File(b"2 2 0.5 0.5 1 2 3 4\n1 1 1 7\n".into()), "a.d2", phased),
    ]
}

/// Bytes that mean something to one of the parsers.
const TOKENS: [&str; 24] = [
    "",
    "\"",
    ",",
    ";",
    "\t",
    " ",
    "\n",
    "\r",
    "/",
    "#",
    "# ",
    ".",
    "-",
    "0",
    "1",
    "9",
    "e",
    "(",
    "nan",
    "1e999",
    "４",
    "total",
    "4294967296",
    "18446744073709551615",
];

thread_local! {
    /// Handing a tiny file to another thread takes far longer than reading it.
    static ON_THIS_THREAD: rayon::ThreadPool =
        rayon::ThreadPoolBuilder::new().num_threads(1).use_current_thread().build().unwrap();
}

#[test]
fn dropping_every_row_names_the_file() {
    let options = ReadOptions { drop_missing: true, ..grouped() };
    for table in ["name,x\n,1\n,2\n", "name,x,y\na,1,\nb,,2\n"] {
        let message = read_bytes(table.as_bytes(), "a.csv", &options).unwrap_err().to_string();
        assert!(message.contains("a.csv") && message.contains("every row"), "{message}");
    }
}

#[test]
fn the_fuzzer_starts_from_sound_files() {
    for (seed, name, options) in seeds() {
        read_bytes(&seed.bytes(0, |_| ()), name, &options).unwrap();
    }
}

#[test]
fn a_sample_sheet_gives_any_column_in_the_measures_order() {
    let sheet = "Cohort 1\n\nfile;donor;age;dose\nb.fcs;q;31,5;high\nraw/a.fcs;p;40;7\nc.fcs;;;\n";
    let names = ["a".to_owned(), "b".to_owned()];
    let sheet = saved(sheet.as_bytes(), "s.csv", |path| {
        SampleSheet::read(&path, &names, &ReadOptions::default())
    })
    .unwrap();
    assert_eq!(sheet.column("Donor").unwrap(), ["p", "q"]);
    assert_eq!(sheet.numbers("age").unwrap(), Some(vec![40.0, 31.5]));
    assert_eq!(sheet.numbers("donor").unwrap(), None);
    let message = sheet.numbers("dose").unwrap_err().to_string();
    assert!(
        message.ends_with("s.csv: line 4, column \"dose\": \"high\" is not a finite number"),
        "{message}"
    );
}

proptest! {
    #![proptest_config(config())]

    #[test]
    fn a_table_reads_back_exactly(
        names in prop::collection::vec("[a-z][a-z ,;\"\r\n\té]{0,6}[0-9]", 1..5),
        rows in prop::collection::vec((any::<Index>(), -1e9..1e9f64, -1e-3..1e-3f64), 1..300),
        separator in select(&b",;\t|"[..]),
        line_end in 0..3usize,
        quote_all: bool,
        decimal_comma: bool,
    ) {
        let number = |x: f64| format!("{x:?}").replace('.', if decimal_comma { "," } else { "." });
        let mut cells = vec![vec!["x".into(), "name".into(), "y".into()]];
        cells.extend(rows.iter().map(|(l, x, y)| vec![number(*x), l.get(&names).clone(), number(*y)]));
        let data = read_bytes(&table(&cells, separator, line_end, quote_all), "a.csv", &grouped())?;
        prop_assert_eq!(data.measures.iter().map(|m| m.len()).sum::<usize>(), rows.len());
        for (name, measure) in data.names.iter().zip(&data.measures) {
            let own = rows.iter().filter(|(l, ..)| l.get(&names) == name);
            let expected: Vec<f64> = own.flat_map(|&(_, x, y)| [x, y]).collect();
            prop_assert_eq!(measure.points().into_data(), expected);
        }
    }

    #[test]
    fn text_reads_back_exactly(
        texts in prop::collection::vec("[a-z\"][a-z ,;\"\r\n\t|]{0,200}[.\"]", 1..60),
        separator in select(&b",;\t"[..]),
        line_end in 0..3usize,
    ) {
        let mut cells = vec![vec!["id".into(), "text".into()]];
        cells.extend(texts.iter().enumerate().map(|(i, text)| vec![i.to_string(), text.clone()]));
        let bytes = table(&cells, separator, line_end, false);
        let table = saved(&bytes, "a.csv", |path| read_text_table(&path, &ReadOptions::default()))?;
        prop_assert_eq!(table.column("text")?, texts);
    }

    #[test]
    fn an_error_names_its_line_in_any_block(
        gaps in prop::collection::vec(0..3usize, 30..900),
        bad: Index,
        cell in select(&["oops", "", "1,2"][..]),
    ) {
        let (mut text, mut line, mut expected) = (String::from("name,x,y\r\n"), 2, 0);
        for (i, &gap) in gaps.iter().enumerate() {
            let is_bad = i == bad.index(gaps.len());
            expected = if is_bad { line } else { expected };
            text += &format!("\"a\r\nb\",1.5,{}\r\n{}", if is_bad { cell } else { "2" }, "\r\n".repeat(gap));
            line += 2 + gap;
        }
        let message = read_bytes(text.as_bytes(), "a.csv", &grouped()).unwrap_err().to_string();
        let place = format!("line {expected}");
        prop_assert!(message.contains(&format!("{place}:")) || message.contains(&format!("{place},")), "{message}");
    }

    #[test]
    fn a_damaged_file_is_read_or_refused_by_name(
        (seed, name, options) in select(seeds()),
        member in 0..40usize,
        edits in prop::collection::vec((any::<Index>(), 0..40usize, 0..6usize, any::<u8>()), 1..6),
    ) {
        ON_THIS_THREAD.with(|_| ());
        let bytes = seed.bytes(member, |bytes| for (place, token, length, byte) in edits {
            let at = place.index(bytes.len() + 1);
            let new = TOKENS.get(token).map_or(vec![byte], |token| token.as_bytes().to_vec());
            // Mostly overwrite, so that the offsets of binary formats still hold.
            let length = [0, 8, usize::MAX].get(length).copied().unwrap_or(new.len());
            bytes.splice(at..bytes.len().min(at.saturating_add(length)), new);
        });
        saved(&bytes, name, |path| {
            match read(std::slice::from_ref(&path), &options, &Silent) {
                Ok(data) => prop_assert!(data.measures.iter().all(|m| m.dim() == data.columns.len())),
                Err(error) => prop_assert!(error.to_string().contains(name), "{error}"),
            }
            if let Ok(table) = read_text_table(&path, &options) {
                prop_assert!(table.column("1").is_ok());
            }
            match SampleSheet::read(&path, &["a".into()], &options).and_then(|sheet| sheet.numbers("x")) {
                Ok(numbers) => prop_assert!(numbers.is_none_or(|numbers| numbers.len() == 1)),
                Err(error) => prop_assert!(error.to_string().contains(name), "{error}"),
            }
            Ok(())
        })?;
    }
}
