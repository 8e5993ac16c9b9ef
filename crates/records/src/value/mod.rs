//! Single values: their conversion from a cast value, and their bytes under each converter.

pub(crate) mod avro;
pub(crate) mod conversion;
pub(crate) mod date_pattern;
pub(crate) mod datum;
pub(crate) mod form;
pub(crate) mod java;
pub(crate) mod java_hash;
pub(crate) mod json;
pub(crate) mod key_value;
pub(crate) mod mask;
pub(crate) mod members;
pub(crate) mod side;
pub(crate) mod text;
