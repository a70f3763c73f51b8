//! Splits delimited text into fields and rows, and a stream into blocks of whole rows.
//!
//! Quoting follows RFC 4180, leniently: spaces may surround a quoted field, and a quote inside an
//! unquoted one is an ordinary character. Lines end in LF, CR LF or CR.

use std::borrow::Cow;
use std::io::Read;

use memchr::{memchr, memchr2, memrchr2};

use crate::read::ReadOptions;
use crate::read::memory::{self, Budget, COLUMN_BYTES};
use crate::read::source::{Source, Stream, decoded, unreadable};
use crate::{Error, Result, invalid};

/// The separator that stands for any run of spaces and tabs.
pub const BLANKS: u8 = b' ';
/// Blocks of this many bytes are parsed in parallel. Tests cross many boundaries with few rows.
const BLOCK: usize = if cfg!(test) { 1 << 12 } else { 1 << 20 };
/// A longer row is taken for a quote that never closes, or for a file that is no table.
const MAX_ROW: usize = 1 << 28;

/// A table that was copied from Markdown has a line that starts so at either end.
pub const FENCE: &[u8] = b"```";

pub type Field<'a> = Cow<'a, [u8]>;

/// The quote that opens a field is never closed.
#[derive(Debug)]
pub struct OpenQuote;

impl From<OpenQuote> for Error {
    fn from(_: OpenQuote) -> Self {
        invalid("a quote is never closed; is the file truncated?")
    }
}

#[derive(Clone)]
pub struct Cursor<'a> {
    text: &'a [u8],
    separator: u8,
    pub at: usize,
    /// The number of line ends before `at`.
    pub line: usize,
    /// Whether the field last taken ended its row.
    pub row_ended: bool,
    /// Whether any quote has failed to enclose a whole field.
    pub met_stray_quote: bool,
}

impl<'a> Cursor<'a> {
    pub fn new(text: &'a [u8], separator: u8) -> Self {
        Self { text, separator, at: 0, line: 0, row_ended: true, met_stray_quote: false }
    }

    pub fn is_done(&self) -> bool {
        self.at == self.text.len()
    }

    fn skip_blanks(&mut self) {
        while self.text.get(self.at).is_some_and(|&b| is_padding(b, self.separator)) {
            self.at += 1;
        }
    }

    fn ends_field(&self, byte: u8) -> bool {
        byte == self.separator
            || matches!(byte, b'\n' | b'\r')
            || (byte == b'\t' && self.separator == BLANKS)
    }

    /// Steps over the separator or the line end at which a field has stopped.
    #[inline]
    fn finish_field(&mut self) {
        if self.separator == BLANKS {
            self.skip_blanks();
        }
        let (length, row_ended) = match self.text[self.at..] {
            [] => (0, true),
            [b'\r', b'\n', ..] => (2, true),
            [b'\n' | b'\r', ..] => (1, true),
            _ => (usize::from(self.separator != BLANKS), false),
        };
        self.at += length;
        self.line += usize::from(row_ended);
        self.row_ended = row_ended;
    }

    /// Takes the next field if it is just a finite number with a decimal point, quoted or not: the
    /// common case, which needs no separate search for the field's end.
    #[inline]
    pub fn plain_number(&mut self) -> Option<f64> {
        let rest = &self.text[self.at..];
        let (value, length) =
            fast_float2::parse_partial::<f64, _>(rest).ok().or_else(|| match rest {
                [b' ', after @ ..] => {
                    fast_float2::parse_partial(after).ok().map(|(x, n)| (x, n + 1))
                }
                [b'"', after @ ..] => {
                    let (value, length) = fast_float2::parse_partial(after).ok()?;
                    (after.get(length) == Some(&b'"')).then_some((value, length + 2))
                }
                _ => None,
            })?;
        let whole = rest.get(length).is_none_or(|&byte| self.ends_field(byte));
        (whole && value.is_finite()).then(|| {
            self.at += length;
            self.finish_field();
            value
        })
    }

    /// Takes the next field, without its quotes and the spaces around it.
    pub fn field(&mut self) -> Result<Field<'a>, OpenQuote> {
        self.skip_blanks();
        let quoted = match self.text.get(self.at) {
            Some(b'"') => Some(self.quoted()?),
            _ => None,
        };
        let rest = &self.text[self.at..];
        let length = rest.iter().position(|&byte| self.ends_field(byte)).unwrap_or(rest.len());
        self.at += length;
        self.finish_field();
        let bare = rest[..length].trim_ascii_end();
        self.met_stray_quote |=
            if quoted.is_some() { !bare.is_empty() } else { bare.contains(&b'"') };
        Ok(match (quoted, bare) {
            (None, bare) => Cow::Borrowed(bare),
            (Some(Cow::Borrowed(inner)), []) => Cow::Borrowed(inner.trim_ascii()),
            (Some(inner), tail) => Cow::Owned([&inner, tail].concat().trim_ascii().to_vec()),
        })
    }

    fn quoted(&mut self) -> Result<Field<'a>, OpenQuote> {
        let close = closing_quote(self.text, self.at).ok_or(OpenQuote)?;
        let inner = &self.text[self.at + 1..close];
        self.at = close + 1;
        if memchr2(b'\n', b'\r', inner).is_some() {
            let ends = |&i: &usize| {
                inner[i] == b'\n' || (inner[i] == b'\r' && inner.get(i + 1) != Some(&b'\n'))
            };
            self.line += (0..inner.len()).filter(ends).count();
        }
        if !inner.contains(&b'"') {
            return Ok(Cow::Borrowed(inner));
        }
        let mut second = true;
        let is_kept = |&byte: &u8| {
            second ^= byte == b'"';
            second
        };
        Ok(Cow::Owned(inner.iter().copied().filter(is_kept).collect()))
    }

    /// Steps over the next row if it holds nothing.
    pub fn skip_empty_row(&mut self) -> bool {
        if self.text.get(self.at).is_some_and(|&byte| byte.is_ascii_alphanumeric() || byte == b'-')
        {
            return false;
        }
        let mut ahead = self.clone();
        while ahead.field().is_ok_and(|field| field.is_empty() || *field == *FENCE) {
            if ahead.row_ended {
                *self = ahead;
                return true;
            }
        }
        false
    }

    /// Takes the fields of the next row.
    pub fn row(&mut self) -> Result<Vec<Field<'a>>, OpenQuote> {
        let mut fields = vec![self.field()?];
        while !self.row_ended {
            fields.push(self.field()?);
        }
        Ok(fields)
    }
}

fn is_padding(byte: u8, separator: u8) -> bool {
    byte == b' ' || (byte == b'\t' && separator != b'\t')
}

/// The quote that closes the one at `open`. Two quotes in a row stand for one.
fn closing_quote(text: &[u8], open: usize) -> Option<usize> {
    let mut at = open + 1;
    loop {
        at += memchr(b'"', &text[at..])?;
        if text.get(at + 1) != Some(&b'"') {
            return Some(at);
        }
        at += 2;
    }
}

/// The length of the whole rows in `text`, which starts a row and may stop anywhere.
fn whole_rows(text: &[u8], separator: u8) -> Option<usize> {
    // A CR at the very end may be the first half of CR LF.
    let text = text.strip_suffix(b"\r").unwrap_or(text);
    let (mut length, mut at) = (None, 0);
    loop {
        let quote = memchr(b'"', &text[at..]).map_or(text.len(), |offset| at + offset);
        length = memrchr2(b'\n', b'\r', &text[at..quote]).map(|end| at + end + 1).or(length);
        if quote == text.len() {
            return length;
        }
        let before = text[..quote].iter().rposition(|&b| !is_padding(b, separator));
        let opens = before.is_none_or(|i| {
            matches!(text[i], b'\n' | b'\r')
                || text[i] == separator
                || (separator == BLANKS && i + 1 < quote)
        });
        match if opens { closing_quote(text, quote) } else { Some(quote) } {
            Some(close) => at = close + 1,
            None => return length,
        }
    }
}

/// A stream of text, taken in blocks of whole rows.
pub struct Blocks {
    stream: Stream,
    /// What has been read but not yet taken.
    pub pending: Vec<u8>,
    pub exhausted: bool,
    pub budget: Budget,
}

impl Blocks {
    pub fn new(source: Source, options: &ReadOptions) -> Result<Self> {
        let stream = decoded(source.stream, options)?;
        Ok(Self { stream, pending: Vec::new(), exhausted: false, budget: source.budget })
    }

    /// Reads another block, or doubles what is pending if that is more.
    pub fn read_more(&mut self) -> Result<()> {
        if self.pending.len() >= MAX_ROW {
            refuse!("a row is longer than {} MB; is a quote never closed?", MAX_ROW >> 20);
        }
        let wanted = BLOCK.max(self.pending.len());
        memory::reserve(&mut self.pending, wanted)?;
        let mut more = self.stream.by_ref().take(wanted as u64);
        self.exhausted = more.read_to_end(&mut self.pending).map_err(unreadable)? < wanted;
        if wanted > BLOCK {
            // A long row takes far more room as separate fields.
            let fields = self.pending.iter().filter(|byte| b",;|:\t ".contains(byte)).count();
            self.budget.spend(1, fields * COLUMN_BYTES / 2 + 2 * self.pending.len())?;
        }
        Ok(())
    }

    pub fn next(&mut self, separator: u8) -> Result<Option<Vec<u8>>> {
        while !self.exhausted {
            if let Some(length) = whole_rows(&self.pending, separator) {
                let rest = self.pending.split_off(length);
                return Ok(Some(std::mem::replace(&mut self.pending, rest)));
            }
            self.read_more()?;
        }
        Ok(Some(std::mem::take(&mut self.pending)).filter(|block| !block.is_empty()))
    }
}
