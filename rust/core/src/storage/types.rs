//! Lance's JSON columns, and its SQL functions and literals.

use arrow::datatypes::Field;
use lance_arrow::json::is_arrow_json_field;
pub(crate) use lance_arrow::json::{
    JsonValues, encode_json, is_json_field, json_field, lance_json_to_arrow_json,
};
pub(crate) use lance_datafusion::expr::safe_coerce_scalar;
pub(crate) use lance_datafusion::udf::register_functions;

pub(crate) fn is_json(field: &Field) -> bool {
    is_json_field(field) || is_arrow_json_field(field)
}

/// A field's type, for a message.
pub(crate) fn type_name(field: &Field) -> String {
    if is_json(field) {
        "JSON".to_string()
    } else {
        field.data_type().to_string()
    }
}
