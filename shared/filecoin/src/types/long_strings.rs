//! serde repeats a string of the wrong type in its error, escaped, which can take ten times the
//! string's memory. So a text with long strings is first read with those cut short.

use std::ops::Range;

/// Only a vanilla proof is longer, and the smallest of those are not.
pub const LONG_BYTES: usize = 1 << 16;
const KEPT_BYTES: usize = 64;

/// `long` are the places of its long strings, with their quotes.
pub fn abridged(text: &str, long: &[Range<usize>]) -> String {
    let mut abridged = String::new();
    let mut copied = 0;
    for string in long {
        let start = &text[string.start..text.floor_char_boundary(string.start + KEPT_BYTES)];
        // An escape must not be cut in two.
        let kept = start.find('\\').unwrap_or(start.len());
        abridged += &text[copied..string.start + kept];
        abridged += "…\"";
        copied = string.end;
    }
    abridged + &text[copied..]
}
