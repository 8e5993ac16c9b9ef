//! Names that keep parallel tests apart on shared servers.

/// A name that is legal, with no adjustment, for a database, a topic and an Avro namespace.
pub fn unique_name(stem: &str) -> String {
    format!("{stem}{:08x}", rand::random::<u32>())
}
