//! Finds the handler for a request's method and path.

use percent_encoding::percent_decode_str;

use super::context::{Context, HandlerResult, PathParams};
use crate::http::{HttpError, Method, Request, StatusCode};

pub type Handler = fn(&Context<'_>) -> HandlerResult;

/// A path in `matchit`'s syntax, with a handler for each method that it takes.
pub struct Route {
    pub path: &'static str,
    pub handlers: Vec<(Method, Handler)>,
    /// Whether any other method gets 404 instead of 405.
    hides_other_methods: bool,
}

impl Route {
    pub fn new(path: &'static str) -> Self {
        Self { path, handlers: Vec::new(), hides_other_methods: false }
    }

    pub fn on(mut self, method: Method, handler: Handler) -> Self {
        self.handlers.push((method, handler));
        self
    }

    /// Answers any other method with 404 instead of 405.
    pub fn or_not_found(self) -> Self {
        Self { hides_other_methods: true, ..self }
    }

    fn handler(&self, method: &Method) -> Result<Handler, HttpError> {
        match self.handlers.iter().find(|(taken, _)| taken == method) {
            Some((_, handler)) => Ok(*handler),
            None if self.hides_other_methods => Err(HttpError::no_such_route()),
            None => Err(HttpError::new(
                StatusCode::METHOD_NOT_ALLOWED,
                "the route does not take this method",
            )),
        }
    }
}

/// A set of routes.
pub struct Router(matchit::Router<Route>);

impl Router {
    /// Fails if a path is malformed, or conflicts with another.
    pub fn new(routes: Vec<Route>) -> Result<Self, matchit::InsertError> {
        let mut router = matchit::Router::new();
        for route in routes {
            router.insert(route.path, route)?;
        }
        Ok(Self(router))
    }

    pub fn find(&self, request: &Request) -> Result<(Handler, PathParams), HttpError> {
        let found = self.0.at(&request.path).map_err(|_| HttpError::no_such_route())?;
        let params = found.params.iter().map(|(name, value)| {
            (name.to_owned(), percent_decode_str(value).decode_utf8_lossy().into_owned())
        });
        Ok((found.value.handler(&request.method)?, params.collect()))
    }
}
