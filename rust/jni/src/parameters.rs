//! Turns the values that Java binds to parameters into the engine's.

use std::collections::BTreeMap;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, BinaryArray, ListArray, NullArray, StringArray};
use arrow::buffer::OffsetBuffer;
use arrow::compute::{CastOptions, cast, cast_with_options};
use arrow::datatypes::{DataType, Field};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use datafusion::common::ScalarValue;
use lance_merge::bridge::{MergeSpec, Parameters};
use lance_merge::{Error, ErrorKind, Result};
use serde::Deserialize;

#[derive(Default, Deserialize)]
pub(crate) struct ParameterSpecs(BTreeMap<String, ParameterSpec>);

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct ParameterSpec {
    /// An Arrow type as Arrow's Rust library spells it.
    r#type: String,
    /// One, unless it is a list.
    values: Vec<Option<String>>,
    is_list: bool,
    is_uuid: bool,
}

/// A merge, and the values of its parameters.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct MergeRequest {
    parameters: Option<ParameterSpecs>,
    #[serde(flatten)]
    spec: MergeSpec,
}

impl MergeRequest {
    pub(crate) fn into_spec(mut self) -> Result<MergeSpec> {
        self.spec.parameters = self.parameters.unwrap_or_default().into_parameters()?;
        Ok(self.spec)
    }
}

type Cause = Box<dyn std::error::Error>;

impl ParameterSpecs {
    pub(crate) fn into_parameters(self) -> Result<Parameters> {
        let mut all = Parameters::default();
        for (name, spec) in self.0 {
            let value = spec.value().map_err(|cause| {
                let message = format!("cannot bind the parameter ${name}: {cause}");
                Error::new(ErrorKind::InvalidInput, message)
            })?;
            match spec.is_uuid {
                true => all.set_uuid(name, value),
                false => all.set(name, value),
            }
        }
        Ok(all)
    }
}

impl ParameterSpec {
    fn value(&self) -> Result<ScalarValue, Cause> {
        let values = self.array()?;
        if self.is_list {
            let item = Arc::new(Field::new_list_field(values.data_type().clone(), true));
            let list = ListArray::try_new(
                item,
                OffsetBuffer::from_lengths([values.len()]),
                values,
                None,
            )?;
            return Ok(ScalarValue::List(Arc::new(list)));
        }
        if values.len() != 1 {
            return Err("it is no list, and has not just one value".into());
        }
        Ok(ScalarValue::try_from_array(&values, 0)?)
    }

    fn array(&self) -> Result<ArrayRef, Cause> {
        let texts: StringArray = self.values.iter().collect();
        let strict = CastOptions {
            safe: false,
            ..CastOptions::default()
        };
        Ok(match self.r#type.parse()? {
            DataType::Null => Arc::new(NullArray::new(texts.len())),
            DataType::Binary => {
                let bytes = texts
                    .iter()
                    .map(|text| text.map(|own| BASE64_STANDARD.decode(own)));
                Arc::new(
                    bytes
                        .map(Option::transpose)
                        .collect::<Result<BinaryArray, _>>()?,
                )
            }
            kind @ DataType::Duration(_) => cast(
                &cast_with_options(&texts, &DataType::Int64, &strict)?,
                &kind,
            )?,
            kind => cast_with_options(&texts, &kind, &strict)?,
        })
    }
}
