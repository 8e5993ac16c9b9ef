//! What the routes need from the process that serves them.

use std::sync::Arc;

use rowcast_settings::Config;
use rowcast_settings::secrets::Resolved;
use serde::{Deserialize, Serialize};

use crate::http::HttpError;
use crate::program::Program;
use crate::status::{Report, TableEntry};

/// A worker, or the process of `rowcast run`. Each method fails for a connector that does not exist.
pub trait Host {
    fn program(&self) -> &dyn Program;

    /// Whether a client may have SQL of its own run, as a snapshot's filter.
    fn takes_filters(&self) -> bool;

    fn config(&self, connector: &str) -> Result<Arc<Config>, HttpError>;

    /// The placeholders whose values no answer may show.
    fn placeholders(&self, connector: &str) -> Result<Resolved, HttpError>;

    /// The connector's tables in the order of their names, and its own status.
    fn tables(&self, connector: &str) -> Result<(Vec<TableEntry>, Report), HttpError>;

    /// Passes the order to the process that has the connector.
    fn order(&self, connector: &str, order: VerificationOrder) -> Result<(), HttpError>;
}

/// Starts or cancels the verification of some tables.
#[derive(Clone, Serialize, Deserialize)]
pub struct VerificationOrder {
    /// As `db.table`.
    pub tables: Vec<String>,
    pub cancels: bool,
    /// In milliseconds since 1970.
    pub requested_millis: u64,
}
