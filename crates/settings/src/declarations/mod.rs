//! Every setting, declared once.
//!
//! Validation, the REST API's definitions and the tables of `docs/reference/settings.md` all come
//! from here. A setting's doc comment is its row in that page, so it must be clear alone, and its
//! links are relative to that page.

pub mod apicurio;
pub mod classes;
pub mod connector;
pub mod field_transforms;
pub mod parts;
pub mod security;
pub mod serving;
pub mod setting;

use self::setting::Setting;

/// The settings of a connector's file that have a fixed name.
pub fn all() -> Vec<&'static Setting> {
    [&connector::GROUPS.concat(), serving::STATE, &security::GROUPS.concat(), serving::HTTP]
        .concat()
}
