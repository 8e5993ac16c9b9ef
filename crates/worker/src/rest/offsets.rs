//! The routes that show and move a connector's checkpoint. They do what `rowcast offsets` does.

use rowcast_engine::failure::Failure;
use rowcast_settings::Config;
use serde_json::{Value as Json, json};

use super::bodies::invalid_json;
use super::context::{Context, HandlerResult};
use crate::api::{CheckpointMove, MoveOptions};
use crate::cluster::config_store::{Connector, TargetState};
use crate::cluster::worker::Worker;
use crate::http::{HttpError, Response};

pub fn get(context: &Context<'_>) -> HandlerResult {
    let config = context.worker.config.connector(context.connector()?.settings())?;
    Ok(Response::ok(context.worker.program.offsets(&config)?))
}

pub fn alter(context: &Context<'_>) -> HandlerResult {
    let (worker, connector) = (context.worker, context.connector()?);
    let offsets: Json = serde_json::from_str(&context.request.body).map_err(invalid_json)?;
    move_checkpoint(worker, &connector, |config| worker.program.alter_offsets(config, &offsets))
}

pub fn reset(context: &Context<'_>) -> HandlerResult {
    let (worker, connector) = (context.worker, context.connector()?);
    move_checkpoint(worker, &connector, |config| {
        worker.program.move_checkpoint(config, CheckpointMove::Reset, &MoveOptions::default())
    })
}

/// Calls `change` if the connector is stopped, and answers with the consequences that it returns.
fn move_checkpoint(
    worker: &Worker,
    connector: &Connector,
    change: impl FnOnce(&Config) -> Result<Vec<String>, Failure>,
) -> HandlerResult {
    if connector.target != TargetState::Stopped {
        return Err(HttpError::bad_request(
            "the connector must be STOPPED first. Fix: PUT /connectors/NAME/stop",
        ));
    }
    let consequences = change(&worker.config.connector(connector.settings())?)?.join(" ");
    tracing::warn!("the position of {} was moved. {consequences}", connector.name);
    Ok(Response::ok(json!({"message": consequences})))
}
