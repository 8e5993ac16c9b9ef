//! Finds the handler for a request's method and path.

use std::collections::BTreeMap;

use hyper::{Method, StatusCode};
use percent_encoding::percent_decode_str;
use rowcast_engine::failure::Failure;

use super::request::Request;
use super::response::HttpError;

/// A path in `matchit`'s syntax, with a handler for each method that it takes.
pub struct Route<H> {
    pub path: String,
    pub handlers: Vec<(Method, H)>,
    /// Whether any other method gets 404 instead of 405.
    hides_other_methods: bool,
}

/// The decoded parameters of a route's path.
pub struct PathParams(BTreeMap<String, String>);

/// A set of routes.
pub struct Router<H>(matchit::Router<Route<H>>);

impl<H: Copy> Route<H> {
    pub fn new(path: impl Into<String>) -> Self {
        Self { path: path.into(), handlers: Vec::new(), hides_other_methods: false }
    }

    pub fn on(mut self, method: Method, handler: H) -> Self {
        self.handlers.push((method, handler));
        self
    }

    /// Answers any other method with 404 instead of 405.
    pub fn or_not_found(self) -> Self {
        Self { hides_other_methods: true, ..self }
    }

    fn handler(&self, method: &Method) -> Result<H, HttpError> {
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

impl PathParams {
    /// The part of the path that matched `{name}`.
    pub fn get(&self, name: &str) -> Result<&str, HttpError> {
        let value = self.0.get(name).map(String::as_str);
        value.ok_or_else(|| HttpError::internal(format!("the route has no parameter {name}")))
    }

    #[cfg(test)]
    pub fn values(&self) -> Vec<&str> {
        self.0.values().map(String::as_str).collect()
    }
}

impl<H: Copy> Router<H> {
    /// Fails if a path is malformed, or conflicts with another.
    pub fn new(routes: Vec<Route<H>>) -> Result<Self, Failure> {
        let mut router = matchit::Router::new();
        for route in routes {
            router.insert(route.path.clone(), route).map_err(Failure::internal)?;
        }
        Ok(Self(router))
    }

    pub fn has_path_of(&self, request: &Request) -> bool {
        self.0.at(&request.path).is_ok()
    }

    pub fn find(&self, request: &Request) -> Result<(H, PathParams), HttpError> {
        let found = self.0.at(&request.path).map_err(|_| HttpError::no_such_route())?;
        let params = found.params.iter().map(|(name, value)| {
            (name.to_owned(), percent_decode_str(value).decode_utf8_lossy().into_owned())
        });
        Ok((found.value.handler(&request.method)?, PathParams(params.collect())))
    }
}
