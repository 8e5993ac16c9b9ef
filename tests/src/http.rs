//! JSON over HTTP, for the registry and Kafka Connect on loopback.

use std::time::Duration;

use anyhow::{Result, ensure};
use serde_json::Value;
use ureq::Agent;
use ureq::http::Request;

/// Returns the reply's JSON, or null for an empty reply.
pub fn call(method: &str, url: &str, body: Option<&Value>) -> Result<Value> {
    let agent: Agent = Agent::config_builder()
        .proxy(None)
        .http_status_as_error(false)
        .timeout_global(Some(Duration::from_secs(60)))
        .build()
        .into();
    let request = Request::builder().method(method).uri(url);
    let mut reply = match body {
        Some(body) => {
            agent.run(request.header("content-type", "application/json").body(body.to_string())?)?
        }
        None => agent.run(request.body(())?)?,
    };
    let text = reply.body_mut().read_to_string()?;
    let status = reply.status();
    ensure!(status.is_success(), "{method} {url}: {status}: {text}");
    if text.is_empty() {
        return Ok(Value::Null);
    }
    Ok(serde_json::from_str(&text)?)
}
