//! A key or a field that changes its form never gives a reader a wrong row.
