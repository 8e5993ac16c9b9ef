//! An HTTP request whose body has been read.

use hyper::{Method, Uri};
use percent_encoding::{AsciiSet, CONTROLS, percent_decode_str, utf8_percent_encode};
use serde::de::DeserializeOwned;
use url::form_urlencoded;

use super::response::HttpError;

/// The printable ASCII characters that stay percent-encoded in a segment of a normalized path.
const RESERVED: &AsciiSet = &CONTROLS.add(b'/').add(b'%');

/// An authorized request, with its whole body.
pub struct Request {
    /// HEAD is given as GET.
    pub method: Method,
    /// The path with no empty segment and no needless percent-encoding, so that a route has only
    /// one spelling. A segment must still be decoded before it is used as a name.
    pub path: String,
    query: String,
    pub body: String,
}

impl Request {
    pub(crate) fn new(method: Method, uri: &Uri, body: String) -> Self {
        Self {
            method: if method == Method::HEAD { Method::GET } else { method },
            path: normalize_path(uri.path()),
            query: uri.query().unwrap_or_default().into(),
            body,
        }
    }

    pub fn parse_query<T: DeserializeOwned>(&self) -> Result<T, HttpError> {
        serde_urlencoded::from_str(&self.query)
            .map_err(|error| HttpError::bad_request(format!("the query is wrong: {error}")))
    }

    /// Whether the query has the parameter `name`, with any value.
    pub fn has_query(&self, name: &str) -> bool {
        form_urlencoded::parse(self.query.as_bytes()).any(|(key, _)| key == name)
    }

    /// Whether the query has the parameter `name` with `value`, in upper or lower case.
    pub fn has_query_value(&self, name: &str, value: &str) -> bool {
        form_urlencoded::parse(self.query.as_bytes())
            .any(|(key, given)| key == name && given.eq_ignore_ascii_case(value))
    }
}

fn normalize_path(path: &str) -> String {
    let segments = path.split('/').filter(|segment| !segment.is_empty()).map(|segment| {
        let decoded = percent_decode_str(segment).decode_utf8_lossy();
        utf8_percent_encode(&decoded, RESERVED).to_string()
    });
    format!("/{}", Vec::from_iter(segments).join("/"))
}
