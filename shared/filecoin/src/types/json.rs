//! Reads JSON as people save it, within bounded memory, and says where it is wrong.

use std::borrow::Cow;
use std::ops::Range;

use serde::de::{DeserializeOwned, Error as _};
use serde::{Deserialize, Deserializer};
use serde_json::Value;
use serde_json::de::StrRead;
use serde_json::value::RawValue;

use super::long_strings::{LONG_BYTES, abridged};

/// Error messages repeat no more of a request than this.
const MAX_QUOTED_CHARS: usize = 200;
const MAX_UNKNOWN_FIELDS: usize = 16;
/// Commit-1 output nests 14 deep.
const MAX_DEPTH: usize = 64;
/// Each list, object or string takes tens of bytes of memory, however short its text. Real jobs
/// have 17 bytes or more of text for each.
const MIN_BYTES_PER_VALUE: usize = 12;
const FREE_VALUES: usize = 1 << 16;
/// Each is replaced by three. A label that was saved in another encoding has a few.
const MAX_FOREIGN_BYTES: usize = 1 << 16;

/// Why some JSON could not be read.
#[derive(Debug, thiserror::Error)]
pub enum JsonError {
    /// It is no JSON object, or it passes a limit.
    #[error("{0}")]
    Syntax(String),
    /// A field is missing or has a wrong value. The message names it.
    #[error("{0}")]
    Content(String),
}

/// Text that opens as a JSON object does, and is within the limits.
pub struct Document<'a> {
    text: Cow<'a, str>,
    /// Present if it has long strings.
    abridged: Option<String>,
}

impl<'a> Document<'a> {
    /// Takes UTF-8, or UTF-16 with a byte-order mark, as Windows tools save it.
    pub fn new(bytes: &'a [u8]) -> Result<Self, JsonError> {
        check_encoding(bytes).map_err(JsonError::Syntax)?;
        let (text, _encoding, _had_errors) = encoding_rs::UTF_8.decode(bytes);
        check_is_object(&text).map_err(JsonError::Syntax)?;
        let long = check_limits(text.as_bytes()).map_err(JsonError::Syntax)?;
        let abridged = (!long.is_empty()).then(|| abridged(&text, &long));
        Ok(Self { text, abridged })
    }

    pub fn text(&self) -> &str {
        &self.text
    }

    pub fn parse<'s, T: Deserialize<'s>>(&'s self) -> Result<T, JsonError> {
        self.parse_with(|reader| T::deserialize(reader))
    }

    /// Also returns the first few fields that `T` does not have, each by the start of its name.
    pub fn parse_noting_unknown<'s, T: Deserialize<'s>>(
        &'s self,
    ) -> Result<(T, Vec<String>), JsonError> {
        let mut unknown = Vec::new();
        let note = |path: serde_ignored::Path| {
            if unknown.len() < MAX_UNKNOWN_FIELDS
                && let serde_ignored::Path::Map { key, .. } = path
            {
                unknown.push(key.chars().take(MAX_QUOTED_CHARS / 4).collect());
            }
        };
        let value = self.parse_with(|reader| serde_ignored::deserialize(reader, note))?;
        Ok((value, unknown))
    }

    fn parse_with<'s, T: Deserialize<'s>>(
        &'s self,
        read: impl FnOnce(&mut serde_json::Deserializer<StrRead<'s>>) -> serde_json::Result<T>,
    ) -> Result<T, JsonError> {
        self.check_types::<T>()?;
        let mut reader = serde_json::Deserializer::from_str(&self.text);
        let Ok(value) = read(&mut reader) else {
            return parse_tracking_path(&self.text);
        };
        match reader.end() {
            Ok(()) => Ok(value),
            Err(cause) => Err(JsonError::Syntax(cause.to_string())),
        }
    }

    /// For trying one form of several. It does not read the text again to learn why it failed.
    pub fn try_parse<'s, T: Deserialize<'s>>(&'s self) -> Option<T> {
        self.check_types::<T>().ok()?;
        serde_json::from_str(&self.text).ok()
    }

    /// Finds a long string where it does not belong, without repeating it.
    fn check_types<'s, T: Deserialize<'s>>(&'s self) -> Result<(), JsonError> {
        match self.abridged.as_deref().map(parse_tracking_path::<T>) {
            Some(Err(JsonError::Content(cause))) => {
                // The position is not that in the whole text.
                let cause = cause.split(" at line ").next().unwrap_or_default();
                Err(JsonError::Content(cause.into()))
            }
            _ => Ok(()),
        }
    }
}

/// Tracking the path is slow, so a whole text is read this way only after a failure.
fn parse_tracking_path<'a, T: Deserialize<'a>>(text: &'a str) -> Result<T, JsonError> {
    let mut reader = serde_json::Deserializer::from_str(text);
    serde_path_to_error::deserialize(&mut reader).map_err(|error| {
        let path = shortened(&error.path().to_string());
        let cause = shortened(&without_value(&error.inner().to_string()));
        if !error.inner().is_data() {
            JsonError::Syntax(cause)
        } else if path == "." {
            JsonError::Content(cause)
        } else {
            JsonError::Content(format!("{path}: {cause}"))
        }
    })
}

/// serde repeats a value of the wrong type. That may be a secret input, in a file that was sent
/// without its circuit.
fn without_value(cause: &str) -> String {
    let found = cause.strip_prefix("invalid type: ");
    let Some((found, expected)) = found.and_then(|rest| rest.rsplit_once(", expected ")) else {
        return cause.into();
    };
    let of_type = found
        .split(['`', '"'])
        .next()
        .unwrap_or_default()
        .trim_end();
    format!("invalid type: {of_type}, expected {expected}")
}

pub fn parse_json<T: DeserializeOwned>(bytes: &[u8]) -> Result<T, JsonError> {
    Document::new(bytes)?.parse()
}

/// serde would also read a list, as the fields in order.
fn check_is_object(text: &str) -> Result<(), String> {
    let text = text.trim();
    if text.starts_with('{') {
        return Ok(());
    }
    let found = if text.is_empty() {
        "it is empty".into()
    } else if text.starts_with('[') {
        "it is a list".into()
    } else {
        // What follows a digit may be a secret input, in quotes or a form that it should not have.
        let before_digits = text.split(char::is_numeric).next().unwrap_or_default();
        match before_digits {
            "" => "it starts with a digit".into(),
            start => format!("it starts {}", quoted(start)),
        }
    };
    Err(format!("it must be an object, in braces, but {found}"))
}

fn check_encoding(bytes: &[u8]) -> Result<(), String> {
    let is_utf16 = matches!(encoding_rs::Encoding::for_bom(bytes), Some((_, 2)));
    if is_utf16 || str::from_utf8(bytes).is_ok() {
        return Ok(());
    }
    let foreign: usize = bytes.utf8_chunks().map(|chunk| chunk.invalid().len()).sum();
    if foreign > MAX_FOREIGN_BYTES {
        return Err(format!("{foreign} of its bytes are not UTF-8 text"));
    }
    Ok(())
}

/// Returns the places of the long strings.
fn check_limits(text: &[u8]) -> Result<Vec<Range<usize>>, String> {
    let mut long = Vec::new();
    let mut depth = 0usize;
    let mut values = 0;
    let mut at = 0;
    while let Some(&byte) = text.get(at) {
        at += 1;
        match byte {
            b'[' | b'{' => depth += 1,
            b']' | b'}' => {
                depth = depth.saturating_sub(1);
                continue;
            }
            b'"' => {
                let string = at - 1..end_of_string(text, at);
                at = string.end;
                if string.len() > LONG_BYTES {
                    long.push(string);
                }
            }
            _ => continue,
        }
        values += 1;
        if depth > MAX_DEPTH {
            return Err(format!(
                "it nests deeper than the limit of {MAX_DEPTH} levels"
            ));
        }
        if values > FREE_VALUES + at / MIN_BYTES_PER_VALUE {
            return Err(format!(
                "it passes the limit of one list, object or string in {MIN_BYTES_PER_VALUE} bytes"
            ));
        }
    }
    Ok(long)
}

/// Just past the closing quote.
fn end_of_string(text: &[u8], mut at: usize) -> usize {
    while let Some(rest) = text.get(at..)
        && let Some(offset) = memchr::memchr2(b'"', b'\\', rest)
    {
        if rest[offset] == b'"' {
            return at + offset + 1;
        }
        at += offset + 2;
    }
    text.len()
}

/// The start of a message that may repeat a request's text, with control characters escaped.
fn shortened(text: &str) -> String {
    let kept = text.chars().take(MAX_QUOTED_CHARS);
    let escaped: String = kept.flat_map(char::escape_debug).collect();
    let mut message = escaped.replace("\\\"", "\"").replace("\\'", "'");
    if text.chars().nth(MAX_QUOTED_CHARS).is_some() {
        message.push('…');
    }
    message
}

/// The start of a user's text, in quotes.
pub fn quoted(text: &str) -> String {
    let start: String = text.chars().take(MAX_QUOTED_CHARS / 4).collect();
    format!("{start:?}")
}

/// The text of a JSON string that has no escapes, and so needs no parsing.
pub fn plain_string(value: &RawValue) -> Option<&str> {
    let text = value.get().strip_prefix('"')?.strip_suffix('"')?;
    if memchr::memchr(b'\\', text.as_bytes()).is_some() {
        return None;
    }
    Some(text)
}

/// Refuses lists and objects unread: as a `Value`, one can take a hundred times the memory of its
/// text.
pub fn text_or_number<'de, D: Deserializer<'de>>(reader: D) -> Result<Option<Value>, D::Error> {
    let Some(raw) = Option::<&RawValue>::deserialize(reader)? else {
        return Ok(None);
    };
    if raw.get().starts_with(['[', '{']) {
        return Err(D::Error::custom("expected text or a number"));
    }
    let value = serde_json::from_str(raw.get()).map_err(D::Error::custom)?;
    Ok(Some(value))
}

/// A whole number, which may be written as text.
pub fn number<'de, D: Deserializer<'de>>(reader: D) -> Result<Option<u64>, D::Error> {
    whole_number(reader, |text| text.trim().parse().ok())
}

/// Also takes an ID address such as `f01006`.
pub fn miner<'de, D: Deserializer<'de>>(reader: D) -> Result<Option<u64>, D::Error> {
    whole_number(reader, proofyard_workload::miner_number)
}

fn whole_number<'de, D: Deserializer<'de>>(
    reader: D,
    from_text: fn(&str) -> Option<u64>,
) -> Result<Option<u64>, D::Error> {
    let Some(value) = text_or_number(reader)? else {
        return Ok(None);
    };
    let number = match &value {
        Value::String(text) => from_text(text),
        Value::Number(number) => number.as_u64().or_else(|| from_float(number.as_f64()?)),
        _ => None,
    };
    if number.is_none() {
        let value = shortened(&value.to_string());
        let cause = format!("{value} is not a whole number from 0 to 2^64 - 1");
        return Err(D::Error::custom(cause));
    }
    Ok(number)
}

/// Tools that keep every number as a float write 1006.0. Above 2^53 they have already lost digits.
fn from_float(float: f64) -> Option<u64> {
    let is_exact = float.fract() == 0.0 && (0.0..9e15).contains(&float);
    is_exact.then_some(float as u64)
}
