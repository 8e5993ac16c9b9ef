//! What a handler is given, and what it returns.

use std::sync::Arc;

use crate::cluster::config_store::{Connector, TargetState};
use crate::cluster::worker::Worker;
use crate::http::unknown_connector;
use crate::http::{HttpError, PathParams, Request, Response};

pub type HandlerResult = Result<Response, HttpError>;

pub type Handler = fn(&Context<'_>) -> HandlerResult;

/// One request that has matched a route.
pub struct Context<'a> {
    pub worker: &'a Worker,
    pub request: &'a Request,
    pub params: PathParams,
}

impl Context<'_> {
    /// The part of the path that matched `{name}` in the route.
    pub fn param(&self, name: &str) -> Result<&str, HttpError> {
        self.params.get(name)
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
