//! Text into the binary form in which Lance stores JSON.
//!
//! That form holds a number as a 64-bit integer or as a double, and Lance's parser rounds any other.

use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, LargeBinaryBuilder};
use arrow::compute::cast;
use arrow::datatypes::DataType;

use super::Checked;
use crate::base::Result;
use crate::storage::encode_json;

/// Lance's parser recurses.
const MAX_DEPTH: usize = 1000;
/// The binary form has 28 bits for a length.
const MAX_BYTES: usize = (1 << 28) - 1;
/// A double keeps any number of this many digits.
const SAFE_DIGITS: usize = 15;

pub(in crate::align) fn parse_json(text: &ArrayRef) -> Result<Checked> {
    let text = cast(text, &DataType::LargeUtf8)?;
    let mut stored = LargeBinaryBuilder::new();
    for (row, value) in text.as_string::<i64>().iter().enumerate() {
        match value.map(encode) {
            None => stored.append_null(),
            Some(Some(binary)) => stored.append_value(binary),
            Some(None) => return Ok(Err(row)),
        }
    }
    Ok(Ok(Arc::new(stored.finish())))
}

fn encode(json: &str) -> Option<Vec<u8>> {
    let binary = is_storable(json).then(|| encode_json(json).ok())??;
    (binary.len() <= MAX_BYTES).then_some(binary)
}

/// Checks the nesting and the numbers. It splits the text as Lance's parser does, which also takes
/// single quotes, bare keys and escaped white space. Syntax errors are left to that parser.
fn is_storable(json: &str) -> bool {
    let bytes = json.as_bytes();
    let in_word = |byte: u8| byte.is_ascii_alphanumeric() || b"+-._$".contains(&byte) || byte > 127;
    let (mut at, mut depth) = (0, 0_usize);
    while let Some(&byte) = bytes.get(at) {
        let start = at;
        at += 1;
        match byte {
            b'"' | b'\'' => {
                while let Some(&inner) = bytes.get(at) {
                    at += if inner == b'\\' { 2 } else { 1 };
                    if inner == byte {
                        break;
                    }
                }
            }
            b'[' | b'{' if depth == MAX_DEPTH => return false,
            b'[' | b'{' => depth += 1,
            b']' | b'}' => depth = depth.saturating_sub(1),
            b'\\' if bytes[at..].starts_with(b"x0C") => at += 3,
            b'\\' => at += 1,
            _ if in_word(byte) => {
                at += bytes[at..]
                    .iter()
                    .take_while(|&&next| in_word(next))
                    .count();
                let is_number = matches!(byte, b'0'..=b'9' | b'+' | b'-' | b'.');
                if is_number && !keeps_its_digits(&json[start..at]) {
                    return false;
                }
            }
            _ => {}
        }
    }
    true
}

/// Whether a number is a 64-bit integer, or a double as some program prints it.
fn keeps_its_digits(number: &str) -> bool {
    let unsigned = number.trim_start_matches(['+', '-']);
    let fits = |integer: u64| !number.starts_with('-') || integer <= i64::MIN.unsigned_abs();
    if let [b'0', b'x' | b'X', ..] = unsigned.as_bytes() {
        return u64::from_str_radix(&unsigned[2..], 16).is_ok_and(fits);
    }
    let has_exponent = unsigned.contains(['e', 'E']);
    if (unsigned.len() <= SAFE_DIGITS && !has_exponent) || unsigned.parse().is_ok_and(fits) {
        return true;
    }
    let Ok(double) = unsigned.parse::<f64>() else {
        return false;
    };
    let length = digits(unsigned).count();
    if length == 0 || (length <= SAFE_DIGITS && double.is_normal()) {
        return true;
    }
    // 17 digits tell all doubles apart. Java before version 19 prints some large ones with 18.
    if length > 17 + usize::from(has_exponent) {
        return false;
    }
    let is_printed = |text: String| digits(&text).eq(digits(unsigned));
    is_printed(format!("{double:e}"))
        || (unsigned.contains(['.', 'e', 'E']) && is_printed(format!("{double:.*e}", length - 1)))
}

/// The significant digits of a number without a sign.
fn digits(unsigned: &str) -> impl Iterator<Item = u8> {
    let mantissa = unsigned.split(['e', 'E']).next().unwrap_or_default();
    let trimmed = mantissa.trim_matches(['0', '.']);
    trimmed.bytes().filter(u8::is_ascii_digit)
}
