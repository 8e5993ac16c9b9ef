//! Tests that load whole files.

mod certificates;
mod effects;
mod groups;
mod load;
mod mock_registry;
mod reference;
mod validation;
