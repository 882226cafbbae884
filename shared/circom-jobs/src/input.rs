//! A circuit's input signals, as snarkjs takes them, and buses as circom's own script does.

use std::fmt::Write as _;

use bytesize::ByteSize;
use num_bigint::BigUint;
use proofyard_circom::CurveName;
use proofyard_circom::curve::{ONE, Plain, ZERO};
use proofyard_workload::{Code, Result};

use crate::json::{Place, for_each_entry, is_object, quoted, string_in};

const MAX_BYTES: usize = 64 << 20;
const MAX_DEPTH: usize = 16;
const MAX_NAME_BYTES: usize = 1000;
/// Reading a number takes time by the square of its length.
const MAX_DIGITS: usize = 1000;
/// Past this, a float has lost digits.
const MAX_EXACT_FLOAT: f64 = (1u64 << 53) as f64;

pub(crate) fn check_size(bytes: usize) -> Result<()> {
    if bytes <= MAX_BYTES {
        return Ok(());
    }
    let limit = ByteSize(MAX_BYTES as u64);
    Err(Code::InvalidField.because(format!(
        "an input is limited to {limit}; send a .wtns file instead"
    )))
}

/// Gives `visit` each value in turn, with its signal's name. Arrays are flattened.
pub fn for_each_value(
    text: &str,
    curve: CurveName,
    visit: &mut dyn FnMut(&str, Plain) -> Result<()>,
) -> Result<()> {
    check_size(text.len())?;
    if !is_object(text) {
        let detail = "the input must be a JSON object with a field for each signal, and a witness a .wtns file";
        return Err(Code::InvalidField.because(detail));
    }
    let mut walk = Walk {
        order: BigUint::from_bytes_le(&curve.order()),
        path: String::new(),
        visit,
    };
    walk.enter(text, 0, 0)
}

struct Walk<'a> {
    order: BigUint,
    /// Such as `p.films[0].year[2]`. The signal's name is that without its last indexes.
    path: String,
    visit: &'a mut dyn FnMut(&str, Plain) -> Result<()>,
}

impl Walk<'_> {
    /// Into an object or a list. The first `name_len` bytes of the path name its signal.
    fn enter(&mut self, text: &str, name_len: usize, depth: usize) -> Result<()> {
        if depth > MAX_DEPTH {
            return Err(self.refuse(&format!(
                "nests deeper than the limit of {MAX_DEPTH} levels"
            )));
        }
        let parent_len = self.path.len();
        for_each_entry(text, |place, value| {
            self.path.truncate(parent_len);
            let name_len = match place {
                Place::Index(index) => {
                    write!(self.path, "[{index}]").expect("a string takes all");
                    name_len
                }
                Place::Key(key) => {
                    self.path += if depth == 0 { "" } else { "." };
                    self.path += &key;
                    self.path.len()
                }
            };
            if name_len > MAX_NAME_BYTES {
                return Err(self.refuse(&format!("has a name of over {MAX_NAME_BYTES} bytes")));
            }
            if value.starts_with(['{', '[']) {
                return self.enter(value, name_len, depth + 1);
            }
            let scalar = self.scalar(value).map_err(|why| self.refuse(why))?;
            (self.visit)(&self.path[..name_len], scalar)
        })
    }

    fn refuse(&self, why: &str) -> proofyard_workload::Refusal {
        Code::InvalidField.because(format!("the input {} {why}", quoted(&self.path)))
    }

    /// Modulo the group's order. An error says what is wrong with it.
    fn scalar(&self, value: &str) -> Result<Plain, &'static str> {
        // Most are bits.
        match value {
            "false" | "0" | "\"0\"" => return Ok(ZERO),
            "true" | "1" | "\"1\"" => return Ok(ONE),
            _ if value.len() > MAX_DIGITS => return Err("has over 1,000 digits"),
            _ => {}
        }
        let number = match string_in(value) {
            Some(text) => integer_in(text.trim()),
            None => integer_in(value).or_else(|| whole_float(value)),
        };
        let (is_negative, magnitude) = number
            .ok_or("is not a whole number: write it in digits, or in hexadecimal after 0x")?;
        let mut residue = magnitude % &self.order;
        if is_negative {
            residue = (&self.order - residue) % &self.order;
        }
        let mut plain = ZERO;
        let bytes = residue.to_bytes_le();
        plain[..bytes.len()].copy_from_slice(&bytes);
        Ok(plain)
    }
}

/// Its sign and its magnitude, by the rules of JavaScript's `BigInt`.
fn integer_in(text: &str) -> Option<(bool, BigUint)> {
    if text.is_empty() {
        return Some((false, BigUint::ZERO));
    }
    let (radix, digits) = match text.get(..2).map(str::to_ascii_lowercase).as_deref() {
        Some("0x") => (16, &text[2..]),
        Some("0o") => (8, &text[2..]),
        Some("0b") => (2, &text[2..]),
        _ => (10, text.strip_prefix(['-', '+']).unwrap_or(text)),
    };
    // The library would also take signs and underscores.
    if !digits.chars().all(|digit| digit.is_digit(radix)) {
        return None;
    }
    Some((
        text.starts_with('-'),
        BigUint::parse_bytes(digits.as_bytes(), radix)?,
    ))
}

/// A bare number such as `5.0` or `1e3`.
fn whole_float(text: &str) -> Option<(bool, BigUint)> {
    let float: f64 = text.parse().ok()?;
    let is_exact = float.fract() == 0.0 && float.abs() < MAX_EXACT_FLOAT;
    is_exact.then(|| (float < 0.0, BigUint::from(float.abs() as u64)))
}
