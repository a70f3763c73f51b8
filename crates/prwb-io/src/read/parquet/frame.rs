//! What pandas and Arrow record about the frame that a Parquet file was written from.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use parquet::file::metadata::KeyValue;
use polars_arrow_format::ipc::planus::{Builder, ReadAsRoot};
use polars_arrow_format::ipc::{Field, Message, MessageHeader, MessageRef, Schema, Type};
use serde_json::Value;

pub const PANDAS: &str = "pandas";
pub const ARROW: &str = "ARROW:schema";

/// The columns of the frame that the file's own types do not tell from measurements.
#[derive(Default)]
pub struct Frame {
    /// Those that hold pandas' index.
    pub index: Vec<String>,
    /// Those whose integers stand for categories, durations or periods.
    pub coded: Vec<String>,
}

impl Frame {
    pub fn of(metadata: &[KeyValue]) -> Self {
        let text = |key: &str| metadata.iter().find(|pair| pair.key == key)?.value.as_deref();
        let name = |value: &Value| value.as_str().map(str::to_owned);
        let pandas: Value =
            text(PANDAS).and_then(|json| serde_json::from_str(json).ok()).unwrap_or_default();
        let list = |key: &str| pandas[key].as_array().into_iter().flatten();
        let is_coded = |column: &&Value| {
            let kind = column["numpy_type"].as_str().unwrap_or_default();
            column["pandas_type"] == "categorical"
                || ["timedelta", "period", "interval"].iter().any(|head| kind.starts_with(head))
        };
        let mut coded: Vec<String> = list("columns")
            .filter(is_coded)
            .filter_map(|column| name(&column["field_name"]))
            .collect();
        if let Some(mut schema) = text(ARROW).and_then(ArrowSchema::parse) {
            let durations =
                schema.fields().filter(|field| matches!(field.type_, Some(Type::Duration(_))));
            coded.extend(durations.filter_map(|field| field.name.take()));
        }
        Self { index: list("index_columns").filter_map(name).collect(), coded }
    }
}

/// The columns' types in Arrow, of which Parquet has fewer.
pub struct ArrowSchema(Message);

/// A message starts with this, and then its length.
const MARKER: [u8; 4] = [0xff; 4];

impl ArrowSchema {
    pub fn parse(text: &str) -> Option<Self> {
        let bytes = STANDARD.decode(text).ok()?;
        let message = bytes.strip_prefix(&MARKER).unwrap_or(&bytes).get(4..)?;
        MessageRef::read_as_root(message).and_then(Message::try_from).ok().map(Self)
    }

    fn schema(&mut self) -> Option<&mut Schema> {
        match &mut self.0.header {
            Some(MessageHeader::Schema(schema)) => Some(schema),
            _ => None,
        }
    }

    pub fn fields(&mut self) -> impl Iterator<Item = &mut Field> {
        self.schema().and_then(|schema| schema.fields.as_mut()).into_iter().flatten()
    }

    /// Its own copy of pandas' record, which is the one that pyarrow goes by.
    pub fn pandas(&mut self) -> Option<&mut String> {
        let pairs = self.schema()?.custom_metadata.as_mut()?;
        pairs.iter_mut().find(|pair| pair.key.as_deref() == Some(PANDAS))?.value.as_mut()
    }

    pub fn encoded(&self) -> String {
        let mut message = Builder::new().finish(&self.0, None).to_vec();
        message.resize(message.len().next_multiple_of(8), 0);
        STANDARD.encode([&MARKER, &(message.len() as u32).to_le_bytes(), &message[..]].concat())
    }
}
