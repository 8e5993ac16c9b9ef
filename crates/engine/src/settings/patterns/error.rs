//! Why a list of regular expressions is refused.

use std::fmt::Display;

/// Why a regular expression, or a list of them, is refused.
#[derive(Debug, thiserror::Error)]
pub enum PatternError {
    #[error("{text} is not a regular expression: {cause}")]
    Invalid { text: String, cause: String },
    #[error(
        "the regular expressions would together take more than {limit_mib} MiB, which is the limit \
         for one connector. Fix: write names out, [a-z0-9_] for \\w, and + for a count such as {{1,64}}"
    )]
    OverBudget { limit_mib: usize },
    /// The library could not build one automaton from expressions that are each valid.
    #[error("{0}")]
    Automaton(String),
}

impl PatternError {
    pub(super) fn invalid(text: &str, cause: impl Display) -> Self {
        Self::Invalid { text: text.into(), cause: cause.to_string() }
    }
}
