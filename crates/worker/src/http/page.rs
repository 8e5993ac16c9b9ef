//! Serves the status page, whose files are in `ui/`. They hold no data, and load nothing else.

use hyper::StatusCode;
use hyper::header::{CACHE_CONTROL, CONTENT_SECURITY_POLICY, LOCATION, REFERRER_POLICY};

use super::response::Response;

/// The page runs only its own scripts, cannot turn text into markup, and cannot be framed.
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; \
    connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; \
    require-trusted-types-for 'script'";

macro_rules! files {
    ($($name:literal),*) => {
        &[$(($name, include_str!(concat!("../../ui/", $name)))),*]
    };
}

const FILES: &[(&str, &str)] = files![
    "index.html",
    "style.css",
    "icon.svg",
    "actions.js",
    "api.js",
    "chart.js",
    "connector.js",
    "dom.js",
    "format.js",
    "main.js",
    "overview.js",
    "tables.js"
];

/// `None` if the path is not one of the page's.
pub(super) fn file(path: &str) -> Option<Response> {
    let name = match path.strip_prefix("/ui")? {
        // The address is relative, so that it also holds behind a proxy that adds a prefix.
        "" => return Some(Response::empty(StatusCode::FOUND).with_header(LOCATION, "ui/".into())),
        "/" => "index.html",
        rest => rest.strip_prefix('/')?,
    };
    let (_, text) = FILES.iter().find(|(known, _)| *known == name)?;
    let content_type = match name.rsplit_once('.')?.1 {
        "html" => "text/html; charset=utf-8",
        "css" => "text/css; charset=utf-8",
        "svg" => "image/svg+xml",
        _ => "text/javascript; charset=utf-8",
    };
    let response = Response::with_body(StatusCode::OK, content_type, (*text).into())
        .with_header(CONTENT_SECURITY_POLICY, POLICY.into())
        .with_header(REFERRER_POLICY, "same-origin".into())
        .with_header(CACHE_CONTROL, "no-cache".into());
    Some(response)
}
