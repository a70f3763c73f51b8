//! Small files of each format, for tests.

use std::io::{Cursor, Write};
use std::sync::Arc;

use parquet::data_type::{
    ByteArrayType, DoubleType, FixedLenByteArrayType, FloatType, Int32Type, Int64Type,
};
use parquet::file::metadata::KeyValue;
use parquet::file::properties::WriterProperties;
use parquet::file::writer::SerializedFileWriter;
use parquet::schema::parser::parse_message_type;

pub fn fcs(version: &str, keywords: &str, data: &[u8]) -> Vec<u8> {
    let (text, end) = (58 + keywords.len(), 58 + keywords.len() + data.len());
    let header =
        format!("FCS{version}    {:8}{:8}{text:8}{:8}{:8}{:8}", 58, text - 1, end - 1, 0, 0);
    [header.as_bytes(), keywords.as_bytes(), data].concat()
}

/// Two events of a logarithmic channel "a/b", a linear one "c" with a gain, and the time.
pub fn integer_fcs() -> Vec<u8> {
    let keywords = "/$MODE/L/$DATATYPE/I/$BYTEORD/4,3,2,1/$PAR/3/$TOT/2/$P1N/a//b/$P1B/16/$P1R/1024\
        /$P1E/4,1/$P2N/c/$P2S//$P2B/8/$P2R/256/$P2G/2/$P3N/Time/$P3B/32/$P3R/4294967296\
        /$SPILLOVER/2,a//b,c,1,0.1,0.2,1/Donor/Müller/";
    fcs("3.0", keywords, &[1, 2, 3, 1, 0, 0, 1, 2, 1, 0, 1, 0, 0, 3])
}

/// FCS 3.2, with a channel of floats and one of integers.
pub fn mixed_fcs() -> Vec<u8> {
    let keywords = "/$DATATYPE/F/$BYTEORD/1,2,3,4/$PAR/2/$TOT/1/$P1N/a/$P1B/32/$P1R/9\
        /$P2N/b/$P2DATATYPE/I/$P2B/16/$P2R/1024/$BEGINDATA/1/$ENDDATA/6/";
    fcs("3.2", keywords, &[0, 0, 192, 63, 7, 0])
}

pub fn coulter() -> Vec<u8> {
    let first = "/$DATATYPE/I/$BYTEORD/1,2/$PAR/1/$TOT/1/$P1N/FL2 Log/$P1S/CD4/$P1B/10/$P1R/1024\
        /$CYT/FC 500/$DFC1TO2/10/$NEXTDATA/256/";
    let second = "/$DATATYPE/I/$BYTEORD/1,2,3,4/$PAR/2/$TOT/1/$P1N/FL1/$P1B/32/$P1R/1048576\
        /$P2N/FL2/$P2B/32/$P2R/1048576/";
    let mut file = fcs("2.0", first, &[1, 0]);
    file.resize(256, b' ');
    [file, fcs("3.0", second, &[100, 0, 0, 2, 50, 0, 0, 3])].concat()
}

pub fn npy(kind: &str, is_fortran: bool, shape: &str, data: &[u8]) -> Vec<u8> {
    let order = if is_fortran { "True" } else { "False" };
    let header = format!("{{'descr': '{kind}', 'fortran_order': {order}, 'shape': ({shape}), }}\n");
    [b"\x93NUMPY\x01\x00", &(header.len() as u16).to_le_bytes()[..], header.as_bytes(), data]
        .concat()
}

pub type Members = Vec<(&'static str, Vec<u8>)>;

pub fn zipped(members: &Members) -> Vec<u8> {
    let mut archive = zip::ZipWriter::new(Cursor::new(Vec::new()));
    let stored =
        zip::write::SimpleFileOptions::default().compression_method(zip::CompressionMethod::Stored);
    for (name, bytes) in members {
        archive.start_file(*name, stored).unwrap();
        archive.write_all(bytes).unwrap();
    }
    archive.finish().unwrap().into_inner()
}

/// A 2 × 3 matrix, with the parts of every sparse format.
pub fn sparse(format: &str, data_shape: &str) -> Members {
    let vector = |values: &[u8]| npy("|u1", false, &format!("{},", values.len()), values);
    vec![
        ("format.npy", npy("|S3", false, "", format.as_bytes())),
        ("shape.npy", vector(&[2, 3])),
        ("data.npy", npy("|u1", false, data_shape, &[5, 7])),
        ("indptr.npy", vector(&[0, 1, 2])),
        ("indices.npy", vector(&[1, 0])),
        ("row.npy", vector(&[0, 1])),
        ("col.npy", vector(&[2, 0])),
        ("offsets.npy", vector(&[1])),
    ]
}

/// A sheet with the columns name, x, y and note, in which the note is the text "=1+1".
pub fn workbook() -> Members {
    let text = |place: &str, text: &str| {
        format!(r#"<c r="{place}" t="inlineStr"><is><t>{text}</t></is></c>"#)
    };
    let head = [("B2", "name"), ("C2", "x"), ("D2", "y"), ("E2", "note")]
        .map(|(at, name)| text(at, name))
        .concat();
    let row = |i: usize| {
        let note = text(&format!("E{i}"), "=1+1");
        format!(
            r#"<row r="{i}"><c r="B{i}" t="s"><v>{}</v></c><c r="C{i}"><v>-{i}.5</v></c><c r="D{i}"><v>{i}</v></c>{note}</row>"#,
            i % 2
        )
    };
    let relation = |kind: &str, target: &str| {
        let kind =
            format!("http://schemas.openxmlformats.org/officeDocument/2006/relationships/{kind}");
        format!(
            r#"<Relationships><Relationship Id="r1" Type="{kind}" Target="{target}"/></Relationships>"#
        )
    };
    let parts = [
        ("_rels/.rels", relation("officeDocument", "xl/workbook.xml")),
        ("xl/_rels/workbook.xml.rels", relation("worksheet", "worksheets/a.xml")),
        (
            "xl/workbook.xml",
            r#"<workbook><sheets><sheet name="A" r:id="r1"/></sheets></workbook>"#.into(),
        ),
        ("xl/sharedStrings.xml", "<sst><si><t>a</t></si><si><t>b, c</t></si></sst>".into()),
        (
            "xl/worksheets/a.xml",
            format!(
                r#"<worksheet><sheetData><row r="2">{head}</row>{}{}{}</sheetData></worksheet>"#,
                row(3),
                row(4),
                row(6)
            ),
        ),
    ];
    parts.into_iter().map(|(name, xml)| (name, xml.into_bytes())).collect()
}

/// Two row groups of two rows: a name, an index, a day, and numbers of several types. The second
/// row of each group lacks its `x`.
pub fn parquet() -> Vec<u8> {
    let schema = "message table {
        required binary name (STRING); required int64 key; required int32 day (DATE);
        optional float x; required int32 n; required fixed_len_byte_array(16) price (DECIMAL(38, 2));
        required group v (LIST) { repeated group list { required double element; } }
    }";
    let pandas =
        KeyValue::new("pandas".into(), r#"{"index_columns": ["key"], "columns": []}"#.to_owned());
    let settings = WriterProperties::builder().set_key_value_metadata(Some(vec![pandas])).build();
    let mut bytes = Vec::new();
    let schema = Arc::new(parse_message_type(schema).unwrap());
    let mut file = SerializedFileWriter::new(&mut bytes, schema, Arc::new(settings)).unwrap();
    for names in [["a", "b"], ["b", "a"]] {
        let mut group = file.next_row_group().unwrap();
        macro_rules! column {
            ($kind:ty, $values:expr, $definitions:expr, $repetitions:expr) => {
                let mut column = group.next_column().unwrap().unwrap();
                column.typed::<$kind>().write_batch(&$values, $definitions, $repetitions).unwrap();
                column.close().unwrap();
            };
        }
        column!(ByteArrayType, names.map(Into::into), None, None);
        column!(Int64Type, [1 << 60, (1 << 60) + 1], None, None);
        column!(Int32Type, [19_000, 19_001], None, None);
        column!(FloatType, [1.5], Some(&[1, 0]), None);
        column!(Int32Type, [3, 4], None, None);
        column!(
            FixedLenByteArrayType,
            [150i128, -1 << 70].map(|n| n.to_be_bytes().to_vec().into()),
            None,
            None
        );
        column!(DoubleType, [1.0, 2.0, 3.0, 4.0], Some(&[1; 4]), Some(&[0, 1, 0, 1]));
        group.close().unwrap();
    }
    file.close().unwrap();
    bytes
}
