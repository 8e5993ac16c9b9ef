//! Reads a request's body as text, within a size limit.

use http_body_util::BodyExt;
use hyper::body::Incoming;
use hyper::header::CONTENT_TYPE;
use hyper::{HeaderMap, StatusCode};

use super::response::HttpError;

const MAX_BODY_BYTES: usize = 256 << 10;
/// How much of an oversized body is read and discarded. Many clients read the error only after they
/// have sent the whole body.
const MAX_DISCARDED_BYTES: usize = 16 << 20;

pub(super) async fn read(mut body: Incoming) -> Result<String, HttpError> {
    let (mut bytes, mut length) = (Vec::new(), 0);
    while length < MAX_DISCARDED_BYTES
        && let Some(frame) = body.frame().await
    {
        let frame = frame.map_err(|_| HttpError::bad_request("the body is cut short"))?;
        // A frame with no data holds trailers.
        let Some(data) = frame.data_ref() else { continue };
        length += data.len();
        if length <= MAX_BODY_BYTES {
            bytes.extend_from_slice(data);
        }
    }
    if length > MAX_BODY_BYTES {
        let message = "the body is over the limit of 256 KiB";
        return Err(HttpError::new(StatusCode::PAYLOAD_TOO_LARGE, message));
    }
    // This honours a byte order mark, which files that were saved on Windows often have.
    let (text, _, is_malformed) = encoding_rs::UTF_8.decode(&bytes);
    if is_malformed {
        return Err(HttpError::bad_request("the body is not UTF-8 text"));
    }
    Ok(text.into_owned())
}

/// Refuses a body that is declared to be anything but JSON. An undeclared type is accepted.
pub(super) fn check_content_type(headers: &HeaderMap) -> Result<(), HttpError> {
    match headers.get(CONTENT_TYPE).and_then(|value| value.to_str().ok()) {
        Some(declared) if !declared.to_ascii_lowercase().starts_with("application/json") => {
            let message = "the body's Content-Type must be application/json";
            Err(HttpError::new(StatusCode::UNSUPPORTED_MEDIA_TYPE, message))
        }
        _ => Ok(()),
    }
}
