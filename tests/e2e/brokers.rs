//! Brokers and registries that behave otherwise than the test's own.
