//! Walks JSON without building it, so that memory is bounded, numbers keep their digits, and no
//! error repeats a value.

use std::borrow::Cow;
use std::fmt;

use proofyard_workload::{Code, Refusal, Result};
use serde::Deserializer as _;
use serde::de::{Error as _, MapAccess, SeqAccess, Visitor};
use serde_json::value::RawValue;

/// Errors repeat no more of a name than this.
const MAX_QUOTED_CHARS: usize = 100;
/// Each is replaced by three. A label that was saved in another encoding has a few.
const MAX_FOREIGN_BYTES: usize = 1 << 16;

/// Where a value stands in its object or its list.
pub enum Place {
    Key(String),
    Index(usize),
}

/// Takes UTF-8, or UTF-16 with a byte-order mark, as Windows tools save it.
pub fn text_of(bytes: &[u8]) -> Result<Cow<'_, str>> {
    let foreign_bytes = || {
        bytes
            .utf8_chunks()
            .map(|chunk| chunk.invalid().len())
            .sum::<usize>()
    };
    if !is_utf16(bytes) && str::from_utf8(bytes).is_err() && foreign_bytes() > MAX_FOREIGN_BYTES {
        return Err(Code::InvalidJson.because("it is neither a .wtns file nor JSON text"));
    }
    Ok(encoding_rs::UTF_8.decode(bytes).0)
}

pub fn is_utf16(bytes: &[u8]) -> bool {
    matches!(encoding_rs::Encoding::for_bom(bytes), Some((_, 2)))
}

pub fn is_object(text: &str) -> bool {
    text.trim_start().starts_with('{')
}

/// The start of a name from a request.
pub fn shortened(name: &str) -> String {
    name.chars().take(MAX_QUOTED_CHARS).collect()
}

/// The same, for a message.
pub fn quoted(name: &str) -> String {
    format!("{:?}", shortened(name))
}

/// Gives `visit` the text of each value in an object or a list, which `text` must open as.
pub fn for_each_entry<'a>(
    text: &'a str,
    visit: impl FnMut(Place, &'a str) -> Result<()>,
) -> Result<()> {
    let mut entries = Entries {
        visit,
        refusal: None,
    };
    let mut reader = serde_json::Deserializer::from_str(text);
    let outcome = reader
        .deserialize_any(&mut entries)
        .and_then(|()| reader.end());
    match (entries.refusal, outcome) {
        (Some(refusal), _) => Err(refusal),
        (None, Ok(())) => Ok(()),
        // Only an error of that kind would quote a value.
        (None, Err(cause)) if cause.is_data() => {
            Err(Code::InvalidJson.because("it is not a JSON object"))
        }
        (None, Err(cause)) => {
            Err(Code::InvalidJson.because(format!("it is not valid JSON: {cause}")))
        }
    }
}

struct Entries<F> {
    visit: F,
    refusal: Option<Refusal>,
}

impl<'a, F: FnMut(Place, &'a str) -> Result<()>> Entries<F> {
    /// Returns false if the walk is to stop.
    fn take(&mut self, place: Place, value: &'a RawValue) -> bool {
        self.refusal = (self.visit)(place, value.get()).err();
        self.refusal.is_none()
    }
}

impl<'a, F: FnMut(Place, &'a str) -> Result<()>> Visitor<'a> for &mut Entries<F> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("an object or a list")
    }

    fn visit_map<A: MapAccess<'a>>(self, mut object: A) -> Result<(), A::Error> {
        while let Some((key, value)) = object.next_entry()? {
            if !self.take(Place::Key(key), value) {
                return Err(A::Error::custom("refused"));
            }
        }
        Ok(())
    }

    fn visit_seq<A: SeqAccess<'a>>(self, mut list: A) -> Result<(), A::Error> {
        let mut index = 0;
        while let Some(value) = list.next_element()? {
            if !self.take(Place::Index(index), value) {
                return Err(A::Error::custom("refused"));
            }
            index += 1;
        }
        Ok(())
    }
}

/// The contents of a value that is a string.
pub fn string_in(value: &str) -> Option<Cow<'_, str>> {
    let inner = value.strip_prefix('"')?.strip_suffix('"')?;
    if !inner.contains('\\') {
        return Some(inner.into());
    }
    serde_json::from_str::<String>(value).ok().map(Cow::from)
}
