//! Every one of rowcast's own routes under `/connectors`.

use rowcast_engine::failure::Failure;

use super::handlers::{Call, Operation};
use super::host::Host;
use crate::api::{Action, CheckpointMove};
use crate::http::{HttpError, Method, Request, Response, Route, Router};

fn routes() -> Vec<Route<Operation>> {
    let route = |path: &str| Route::new(format!("/connectors/{{connector}}/{path}"));
    let mut routes = vec![
        route("tables").on(Method::GET, Operation::ListTables),
        route("tables/committed").on(Method::GET, Operation::ListCommittedTables),
        route("tables/{table}/schema")
            .on(Method::GET, Operation::Schema { registers: false })
            .on(Method::POST, Operation::Schema { registers: true }),
        route("checkpoint").on(Method::GET, Operation::ShowCheckpoint),
        route("check").on(Method::POST, Operation::Check),
    ];
    for action in Action::ALL {
        let name = action.name();
        routes.extend([
            route(&format!("tables/{name}")).on(Method::POST, Operation::ActOnMany(action)),
            route(&format!("tables/{{table}}/{name}"))
                .on(Method::POST, Operation::ActOnOne(action)),
        ]);
    }
    routes.extend(CheckpointMove::ALL.map(|kind| {
        route(&format!("checkpoint/{}", kind.name())).on(Method::POST, Operation::Move(kind))
    }));
    routes
}

pub struct SteeringApi(Router<Operation>);

impl SteeringApi {
    pub fn new() -> Result<Self, Failure> {
        Router::new(routes()).map(Self)
    }

    pub fn has_path_of(&self, request: &Request) -> bool {
        self.0.has_path_of(request)
    }

    pub fn handle(&self, host: &dyn Host, request: &Request) -> Result<Response, HttpError> {
        let (operation, params) = self.0.find(request)?;
        let connector = params.get("connector")?;
        let placeholders = host.placeholders(connector)?;
        let call = Call { host, request, connector, params: &params, placeholders: &placeholders };
        call.answer(operation).map_err(|error| error.map_message(|it| placeholders.undo(it)))
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use serde_json::Value as Json;

    use super::*;

    /// `every_answer_fits_the_openapi_file` compares the bodies, on a running server.
    #[test]
    fn the_openapi_file_has_exactly_these_routes() {
        let file: Json = serde_json::from_str(include_str!("../../openapi.json")).unwrap();
        let mut described = BTreeSet::new();
        for (path, item) in file["paths"].as_object().unwrap() {
            let methods = item.as_object().unwrap().keys().filter(|key| *key != "parameters");
            described.extend(methods.map(|method| (path.clone(), method.to_uppercase())));
        }
        let served = routes().into_iter().flat_map(|Route { path, handlers, .. }| {
            handlers.into_iter().map(move |(method, _)| (path.clone(), method.to_string()))
        });
        assert_eq!(BTreeSet::from_iter(served), described);
    }
}
