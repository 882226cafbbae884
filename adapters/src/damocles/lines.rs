//! The parent's requests, one on each line.

use std::fmt;
use std::io::{self, BufRead, Read};

use anyhow::{Result, anyhow};
use serde::Deserializer;
use serde::de::{IgnoredAny, MapAccess, Visitor};
use serde_json::value::RawValue;

/// A 64 GiB sector's task takes under a third of this.
pub const MAX_LINE_BYTES: usize = 256 << 20;

/// One line, or the start of one that is too long.
pub struct Line {
    bytes: Vec<u8>,
    /// The limit, if it was passed.
    passed_limit: Option<usize>,
}

impl Line {
    /// `None` once the input has closed.
    pub fn read(input: &mut impl BufRead, limit: usize) -> io::Result<Option<Self>> {
        let mut bytes = Vec::new();
        if input.take(limit as u64 + 1).read_until(b'\n', &mut bytes)? == 0 {
            return Ok(None);
        }
        let is_too_long = bytes.len() > limit && !bytes.ends_with(b"\n");
        if is_too_long {
            input.skip_until(b'\n')?;
        }
        let passed_limit = is_too_long.then_some(limit);
        Ok(Some(Self {
            bytes,
            passed_limit,
        }))
    }

    pub fn is_blank(&self) -> bool {
        self.bytes.trim_ascii().is_empty()
    }

    /// Its id, if that comes before any damage; and its task's JSON.
    pub fn request(&self) -> (Option<u64>, Result<&str>) {
        let mut id = None;
        let text = self
            .bytes
            .strip_prefix("\u{feff}".as_bytes())
            .unwrap_or(&self.bytes);
        let found =
            serde_json::Deserializer::from_slice(text).deserialize_map(Fields { id: &mut id });
        let task = match (self.passed_limit, found) {
            (Some(limit), _) => Err(anyhow!(
                "the request is over the limit of {} MiB",
                limit >> 20
            )),
            (None, Ok(Some(task))) => Ok(task.get()),
            (None, Ok(None)) => Err(anyhow!("the request has no task")),
            (None, Err(cause)) => Err(anyhow!("the request is not valid JSON: {cause}")),
        };
        (id, task)
    }
}

/// Gives the task, and notes the id as soon as it has been read.
struct Fields<'a> {
    id: &'a mut Option<u64>,
}

impl<'de> Visitor<'de> for Fields<'_> {
    type Value = Option<&'de RawValue>;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("an object with an id and a task")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut fields: A) -> Result<Self::Value, A::Error> {
        let mut task = None;
        while let Some(name) = fields.next_key::<String>()? {
            match name.as_str() {
                "id" => *self.id = Some(fields.next_value()?),
                "task" => task = Some(fields.next_value()?),
                _ => drop(fields.next_value::<IgnoredAny>()?),
            }
        }
        Ok(task)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::json;

    use super::*;

    fn lines(mut input: &[u8], limit: usize) -> Vec<Line> {
        std::iter::from_fn(|| Line::read(&mut input, limit).unwrap()).collect()
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn a_request_that_is_cut_short_or_too_long_keeps_its_id_and_spares_the_next(
            id: u64, text: String, cut: prop::sample::Index,
        ) {
            let task = json!({"text": text}).to_string();
            let opening = format!("{{\"id\":{id},");
            let whole = format!("{opening}\"task\":{task}}}").into_bytes();
            let kept = opening.len() + cut.index(whole.len() - opening.len());
            let next = b"\r\n{\"id\":7}";

            for (first, limit, is_sound) in [(&whole[..], 1 << 20, true), (&whole[..kept], 1 << 20, false), (&whole[..], kept, false)] {
                let lines = lines(&[first, next].concat(), limit);
                let (found_id, found_task) = lines[0].request();
                prop_assert_eq!(found_id, Some(id));
                prop_assert_eq!(found_task.ok(), is_sound.then_some(&*task));
                prop_assert_eq!((lines.len(), lines[1].request().0), (2, Some(7)));
            }
        }

        #[test]
        fn any_bytes_are_read_line_by_line_within_the_limit(bytes: Vec<u8>, limit in 1..50_usize) {
            let lines = lines(&bytes, limit);
            prop_assert_eq!(lines.len(), bytes.split_inclusive(|&byte| byte == b'\n').count());
            for line in lines {
                prop_assert!(line.bytes.len() <= limit + 1);
                prop_assert!(line.request().1.is_err());
            }
        }
    }
}
