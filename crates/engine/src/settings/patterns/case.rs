//! Whether letter case matters to a list.

/// Whether a list tells upper case from lower case.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Case {
    #[default]
    Insensitive,
    Sensitive,
}
