//! What a handler is given, and what it returns.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::errors::unknown_connector;
use crate::cluster::config_store::{Connector, TargetState};
use crate::cluster::worker::Worker;
use crate::http::{HttpError, Request, Response};

pub type HandlerResult = Result<Response, HttpError>;

/// The decoded parameters of a route's path, by name.
pub type PathParams = BTreeMap<String, String>;

/// One request that has matched a route.
pub struct Context<'a> {
    pub worker: &'a Worker,
    pub request: &'a Request,
    pub params: PathParams,
}

impl Context<'_> {
    /// The part of the path that matched `{name}` in the route.
    pub fn param(&self, name: &str) -> Result<&str, HttpError> {
        let value = self.params.get(name).map(String::as_str);
        value.ok_or_else(|| HttpError::internal(format!("the route has no parameter {name}")))
    }

    /// The connector's name in the path. The connector need not exist.
    pub fn connector_name(&self) -> Result<&str, HttpError> {
        self.param("connector")
    }

    /// The connector that the path names.
    pub fn connector(&self) -> Result<Arc<Connector>, HttpError> {
        let name = self.connector_name()?;
        self.worker.configs.get(name).ok_or_else(|| unknown_connector(name))
    }

    /// The connector that the path names, if it has the task that the path names. A connector has
    /// only task 0, and a stopped connector has no task.
    pub fn connector_with_task(&self) -> Result<Arc<Connector>, HttpError> {
        let connector = self.connector()?;
        if self.param("task")? != "0" || connector.target == TargetState::Stopped {
            return Err(HttpError::not_found("the connector has no such task"));
        }
        Ok(connector)
    }
}
