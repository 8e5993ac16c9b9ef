//! Where a setting's value comes from.

/// Where a value comes from, which decides what files and environment variables it may read.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Origin {
    /// A worker's file. It may read any file or variable.
    Worker,
    /// A connector's file. It keeps to the config providers' limits, if any are set.
    File,
    /// A connector that was submitted over REST. It may read only what those limits allow.
    Rest,
}
