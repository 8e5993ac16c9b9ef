//! The routes that show and move a connector's position. They do what `rowcast offsets` does.

use rowcast_sink::Stored;
use serde_json::{Value as Json, json};

use super::{Answer, bad};
use crate::commands::offsets::{self, Move, Offset};
use crate::config::Config;
use crate::failure::Failure;
use crate::http::{Reply, Request};
use crate::worker::Worker;
use crate::worker::roster::{Connector, Target};

fn config(worker: &Worker, connector: &Connector) -> Result<Config, Failure> {
    worker.config.connector(connector.config.iter().flatten())
}

pub fn get(worker: &Worker, connector: &Connector) -> Answer {
    let config = config(worker, connector)?;
    Ok(Reply::json(200, offsets::as_connects(&config, &offsets::load(&config)?)))
}

pub fn patch(worker: &Worker, connector: &Connector, request: &Request) -> Answer {
    let body: Json = serde_json::from_str(&request.body)
        .map_err(|error| bad(format!("the body is not valid JSON: {error}")))?;
    change(worker, connector, |config, stored| {
        let Some(offset) = Offset::find(config, &body).map_err(Failure::refused)? else {
            return offsets::reset(config, stored);
        };
        // Only `set` flags the tables whose changes are passed over.
        match stored.checkpoint.is_some() && offset.is_between_transactions() {
            true => offsets::set(config, stored, &offset.gtids()?),
            false => offsets::import(config, stored, &offset),
        }
    })
}

pub fn delete(worker: &Worker, connector: &Connector) -> Answer {
    change(worker, connector, offsets::reset)
}

fn change(
    worker: &Worker,
    connector: &Connector,
    plan: impl FnOnce(&Config, &Stored) -> Result<Move, Failure>,
) -> Answer {
    if connector.target != Target::Stopped {
        return Err(bad("the connector must be STOPPED first. Fix: PUT /connectors/NAME/stop"));
    }
    let mut account = String::new();
    offsets::change(&config(worker, connector)?, plan, |told, _| {
        account = told.join(" ");
        Ok(())
    })?;
    tracing::warn!("the position of {} was moved. {account}", connector.name);
    Ok(Reply::json(200, json!({"message": account})))
}
