//! What each of rowcast's own routes does.

use rowcast_settings::secrets::Resolved;
use serde::de::DeserializeOwned;
use serde_json::{Value as Json, json};

use super::host::{Host, VerificationOrder};
use crate::api::{Action, CheckpointMove, MoveOptions, MoveReply, Refusal, TableRequest};
use crate::http::{HttpError, PathParams, Request, Response, StatusCode};
use crate::status::{TableList, committed_tables, now_micros};

#[derive(Clone, Copy)]
pub enum Operation {
    ListTables,
    ListCommittedTables,
    /// On the table in the path.
    ActOnOne(Action),
    /// On the tables in the body.
    ActOnMany(Action),
    Schema {
        registers: bool,
    },
    ShowCheckpoint,
    Move(CheckpointMove),
    Check,
}

/// One request that has matched a route.
pub struct Call<'a> {
    pub host: &'a dyn Host,
    pub request: &'a Request,
    pub connector: &'a str,
    pub params: &'a PathParams,
    pub placeholders: &'a Resolved,
}

impl Call<'_> {
    pub fn answer(&self, operation: Operation) -> Result<Response, HttpError> {
        let (program, config) = (self.host.program(), || self.host.config(self.connector));
        Ok(match operation {
            Operation::ListTables => {
                let query = self.request.parse_query()?;
                let (tables, report) = self.host.tables(self.connector)?;
                Response::ok(TableList::new(tables, &report, &query))
            }
            Operation::ListCommittedTables => {
                let mut committed = committed_tables(&*config()?)?;
                let of_tables = committed.tables.iter_mut().flat_map(|table| table.causes_mut());
                let halt = committed.halt.iter_mut();
                self.placeholders.undo_in(of_tables.chain(halt.flat_map(|it| it.texts_mut())));
                Response::ok(committed)
            }
            Operation::ActOnOne(action) => {
                let options: TableRequest = self.body()?;
                if !options.tables.is_empty() || options.flagged {
                    return Err(HttpError::bad_request("this route takes its table from the path"));
                }
                let tables = vec![self.params.get("table")?.into()];
                self.act(action, TableRequest { tables, has_only_names: true, ..options })?
            }
            Operation::ActOnMany(action) => self.act(action, self.body()?)?,
            Operation::Schema { registers } => {
                Response::ok(program.schema(&*config()?, self.params.get("table")?, registers)?)
            }
            Operation::ShowCheckpoint => Response::ok(program.checkpoint(&*config()?)?),
            Operation::Move(kind) => {
                let options: MoveOptions = self.body()?;
                let consequences = program.move_checkpoint(&*config()?, kind, &options)?;
                if !options.dry_run {
                    let (name, text) = (self.connector, consequences.join(" "));
                    tracing::warn!("the position of {name} was moved. {text}");
                }
                Response::ok(MoveReply { consequences })
            }
            Operation::Check => {
                let mut report = program.check(&*config()?)?;
                self.redact(&mut report);
                Response::ok(report)
            }
        })
    }

    fn act(&self, action: Action, request: TableRequest) -> Result<Response, HttpError> {
        if request.filter.is_some() && !self.host.takes_filters() {
            let message = "with no credentials, this listener takes no filter. Fix: set rest.auth.*, or use the connector's file";
            return Err(HttpError::new(StatusCode::FORBIDDEN, message));
        }
        let (config, requested_millis) = (self.host.config(self.connector)?, now_micros() / 1000);
        let mut reply = self.host.program().act(&config, action, &request)?;
        if request.dry_run {
            return Ok(Response::ok(reply));
        }
        reply.requested_millis = requested_millis;
        if matches!(action, Action::Verify | Action::Cancel) {
            let tables = reply.tables.iter().map(|planned| planned.table.clone()).collect();
            let cancels = action == Action::Cancel;
            self.host
                .order(self.connector, VerificationOrder { tables, cancels, requested_millis })?;
        }
        Ok(Response::json(StatusCode::ACCEPTED, reply))
    }

    /// No body is the same as an empty object. The parser's message is left out, since it can quote SQL.
    fn body<T: DeserializeOwned>(&self) -> Result<T, HttpError> {
        let text = Some(self.request.body.trim()).filter(|text| !text.is_empty());
        serde_json::from_str(text.unwrap_or("{}")).map_err(|error| {
            HttpError::bad_request(format!(
                "the body is not JSON with the fields that this route takes, at line {} and column {}",
                error.line(),
                error.column()
            ))
        })
    }

    fn redact(&self, value: &mut Json) {
        match value {
            Json::String(text) => *value = json!(self.placeholders.undo(text)),
            Json::Array(items) => items.iter_mut().for_each(|item| self.redact(item)),
            Json::Object(members) => members.values_mut().for_each(|member| self.redact(member)),
            _ => {}
        }
    }
}

impl From<Refusal> for HttpError {
    fn from(refusal: Refusal) -> Self {
        match refusal {
            Refusal::UnknownTable(failure) => Self::not_found(failure.to_string()),
            Refusal::Other(failure) => failure.into(),
        }
    }
}
