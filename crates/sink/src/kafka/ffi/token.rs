//! Sets a client's OAUTHBEARER token, from any thread.

use std::ffi::CString;
use std::time::UNIX_EPOCH;

use rdkafka::bindings as c;
use rdkafka::client::Client;
use rdkafka::types::RDKafkaErrorCode as Code;

use super::convert::checked;
use crate::auth::Token;
use crate::kafka::context::Context;

/// Gives the client the token for its next logins. librdkafka's reason for a refusal is dropped,
/// since it quotes the token.
pub fn set_token(
    client: &Client<Context>,
    token: &Token,
    extensions: &[(String, String)],
) -> Result<(), Code> {
    let c_string = |text: &String| CString::new(text.as_str()).map_err(|_| Code::InvalidArgument);
    let parts = extensions.iter().flat_map(|(name, value)| [name, value]);
    let parts = parts.map(c_string).collect::<Result<Vec<_>, _>>()?;
    let mut parts: Vec<_> = parts.iter().map(|part| part.as_ptr()).collect();
    let expires = token.expires.duration_since(UNIX_EPOCH).map_err(|_| Code::InvalidArgument)?;
    let (token, mut reason) = (c_string(&token.text)?, [0; 256]);
    // SAFETY: the client is alive, the strings are copied, and each length is that of its array.
    checked(unsafe {
        c::rd_kafka_oauthbearer_set_token(
            client.native_ptr(),
            token.as_ptr(),
            expires.as_millis() as i64,
            c"rowcast".as_ptr(),
            parts.as_mut_ptr(),
            parts.len(),
            reason.as_mut_ptr(),
            reason.len(),
        )
    })
}
