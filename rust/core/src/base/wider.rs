//! Which number type a column needs in order to hold a source's as well as its own.

use arrow::datatypes::{DECIMAL128_MAX_PRECISION, DECIMAL256_MAX_PRECISION, DataType};

use super::error::{Result, bail};

/// The type to give a `column`, if the `source`'s is of the same kind and has values that it lacks.
pub(crate) fn wider_number(column: &DataType, source: &DataType) -> Result<Option<DataType>> {
    if let (Some(own), Some(given)) = (digits(column), digits(source)) {
        let wide = (own.0.max(given.0), own.1.max(given.1));
        let is_large = |kind: &DataType| matches!(kind, DataType::Decimal256(..));
        return (wide != own)
            .then(|| decimal(wide, is_large(column) || is_large(source)))
            .transpose();
    }
    let is_same_kind = (column.is_floating() && source.is_floating())
        || (column.is_integer() && source.is_signed_integer())
        || (column.is_unsigned_integer() && source.is_unsigned_integer());
    let is_wider = is_same_kind && source.primitive_width() > column.primitive_width();
    Ok(is_wider.then(|| source.clone()))
}

/// A decimal's digits before and after its point.
fn digits(kind: &DataType) -> Option<(i16, i8)> {
    use DataType::{Decimal32, Decimal64, Decimal128, Decimal256};
    match kind {
        Decimal32(all, scale)
        | Decimal64(all, scale)
        | Decimal128(all, scale)
        | Decimal256(all, scale) => Some((i16::from(*all) - i16::from(*scale), *scale)),
        _ => None,
    }
}

/// Many readers lack decimals of 256 bits, so there is one only if a side `is_large` already.
fn decimal((whole, scale): (i16, i8), is_large: bool) -> Result<DataType> {
    let all = whole + i16::from(scale);
    Ok(match u8::try_from(all) {
        Ok(all @ ..=DECIMAL256_MAX_PRECISION) if is_large => DataType::Decimal256(all, scale),
        Ok(all @ ..=DECIMAL128_MAX_PRECISION) => DataType::Decimal128(all, scale),
        _ => bail!(
            InvalidInput,
            "the two decimal types together need {all} digits, which is too many; cast the source's column"
        ),
    })
}

#[cfg(test)]
mod tests {
    use DataType::*;

    use super::*;

    #[test]
    fn only_a_type_that_holds_every_old_value_is_wider() {
        for (column, source, wider) in [
            (Int32, Int64, Some(Int64)),
            (UInt32, Int64, Some(Int64)),
            (UInt8, UInt16, Some(UInt16)),
            (Float32, Float64, Some(Float64)),
            (Decimal128(9, 2), Decimal64(9, 4), Some(Decimal128(11, 4))),
            (Decimal128(9, 2), Decimal256(50, 0), Some(Decimal256(52, 2))),
            (Decimal128(9, 2), Decimal256(5, 1), None),
            (Int64, Int32, None),
            (Int32, UInt64, None),
            (UInt32, Int32, None),
            (Int32, Float64, None),
            (Date32, Int64, None),
        ] {
            assert_eq!(wider_number(&column, &source).unwrap(), wider);
        }
        assert!(wider_number(&Decimal128(38, 0), &Decimal128(10, 1)).is_err());
    }
}
