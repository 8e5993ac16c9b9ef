//! Every route of the REST API, with its handlers.

use std::time::Duration;

use rowcast_engine::failure::Failure;

use super::context::{Context, Handler, HandlerResult};
use super::{configs, connectors, loggers, offsets, plugins, views};
use crate::cluster::worker::Worker;
use crate::http::{self, Method, Request, Response, Router};
use crate::steering::SteeringApi;

type Route = http::Route<Handler>;

/// How long a request about connectors waits for the worker to read the config topic to its end.
/// After that, a read is answered from what the worker last knew, and a change is refused.
const CATCH_UP_TIMEOUT: Duration = Duration::from_secs(5);

fn routes() -> Vec<Route> {
    vec![
        Route::new("/").on(Method::GET, server_info),
        Route::new("/connectors")
            .on(Method::GET, connectors::list)
            .on(Method::POST, configs::create),
        Route::new("/connectors/{connector}")
            .on(Method::GET, connectors::get)
            .on(Method::DELETE, connectors::delete),
        Route::new("/connectors/{connector}/config")
            .on(Method::GET, configs::get)
            .on(Method::PUT, configs::put)
            .on(Method::PATCH, configs::patch),
        Route::new("/connectors/{connector}/status").on(Method::GET, connectors::status),
        Route::new("/connectors/{connector}/pause").on(Method::PUT, connectors::pause),
        Route::new("/connectors/{connector}/resume").on(Method::PUT, connectors::resume),
        Route::new("/connectors/{connector}/stop").on(Method::PUT, connectors::stop),
        Route::new("/connectors/{connector}/restart").on(Method::POST, connectors::restart),
        Route::new("/connectors/{connector}/tasks").on(Method::GET, connectors::tasks),
        Route::new("/connectors/{connector}/tasks/{task}/status")
            .on(Method::GET, connectors::task_status)
            .or_not_found(),
        Route::new("/connectors/{connector}/tasks/{task}/restart")
            .on(Method::POST, connectors::restart_task)
            .or_not_found(),
        Route::new("/connectors/{connector}/topics").on(Method::GET, connectors::topics),
        Route::new("/connectors/{connector}/topics/reset")
            .on(Method::PUT, connectors::reset_topics)
            .or_not_found(),
        Route::new("/connectors/{connector}/offsets")
            .on(Method::GET, offsets::get)
            .on(Method::PATCH, offsets::alter)
            .on(Method::DELETE, offsets::reset),
        Route::new("/connector-plugins").on(Method::GET, plugins::list),
        Route::new("/connector-plugins/{class}/config")
            .on(Method::GET, plugins::definitions)
            .or_not_found(),
        Route::new("/connector-plugins/{class}/config/validate")
            .on(Method::PUT, plugins::validate)
            .or_not_found(),
        Route::new("/admin/loggers").on(Method::GET, loggers::list),
        Route::new("/admin/loggers/{logger}")
            .on(Method::GET, loggers::get)
            .on(Method::PUT, loggers::set),
        // These have no handler, and so always give 405. The HTTP server itself answers a GET of the
        // last two.
        Route::new("/admin/loggers/{logger}/{*rest}"),
        Route::new("/health"),
        Route::new("/metrics"),
    ]
}

/// Answers the requests that Kafka Connect's clients send, and those for rowcast's own routes.
pub struct RestApi {
    router: Router<Handler>,
    steering: SteeringApi,
}

impl RestApi {
    pub fn new() -> Result<Self, Failure> {
        Ok(Self { router: Router::new(routes())?, steering: SteeringApi::new()? })
    }

    pub fn handle(&self, worker: &Worker, request: &Request) -> HandlerResult {
        if request.path.split('/').nth(1) == Some("connectors")
            && let Err(error) = worker.configs.catch_up(CATCH_UP_TIMEOUT)
            && request.method != Method::GET
        {
            return Err(error.into());
        }
        if self.steering.has_path_of(request) {
            return self.steering.handle(worker, request);
        }
        let (handler, params) = self.router.find(request)?;
        handler(&Context { worker, request, params })
    }
}

fn server_info(context: &Context<'_>) -> HandlerResult {
    Ok(Response::ok(views::server_info(context.worker)))
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    /// The path's parameters if a handler is found, or else the error's status.
    fn route(call: &str) -> String {
        let (method, uri) = call.split_once(' ').unwrap();
        let request = Request::new(method.parse().unwrap(), &uri.parse().unwrap(), String::new());
        match Router::new(routes()).unwrap().find(&request) {
            Ok((_, params)) => params.values().join(" "),
            Err(error) => error.status.as_u16().to_string(),
        }
    }

    #[test]
    fn a_request_finds_its_route_however_the_path_is_spelt() {
        for (call, expected) in [
            ("GET /", ""),
            ("HEAD /connectors/", ""),
            ("GET /connectors//a//status/?x=y", "a"),
            ("GET /%63onnectors/a%2Fb/config", "a/b"),
            ("GET /connectors/%2541%20%C3%A9", "%41 é"),
            ("GET /connectors/config", "config"),
            ("POST /connectors/a/tasks/0/restart", "a 0"),
            ("PUT /admin/loggers/rowcast::driver", "rowcast::driver"),
            ("GET /absent", "404"),
            ("GET /connectors/a/absent", "404"),
            ("GET /connectors/a/tasks/0", "404"),
            ("GET /connectors/a/topics/reset", "404"),
            ("POST /rowcast/status", "404"),
            ("DELETE /connectors", "405"),
            ("GET /connectors/a/pause", "405"),
            ("POST /health", "405"),
            ("GET /admin/loggers/a/b/c", "405"),
        ] {
            assert_eq!(route(call), expected, "{call}");
        }
    }

    #[test]
    fn the_manual_lists_every_route() {
        let page = concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs/reference/rest-api.md");
        let page = fs::read_to_string(page).unwrap();
        for route in routes() {
            for (method, _) in &route.handlers {
                let call = format!("`{method} {}`", route.path);
                assert!(page.contains(&call), "rest-api.md lacks {call}");
            }
        }
    }
}
