//! JSON over HTTP on loopback: a client for the registry and Kafka Connect, and a small server.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::time::Duration;

use anyhow::{Result, ensure};
use serde_json::Value;
use ureq::Agent;
use ureq::http::Request;

use crate::relay::Listener;

/// A status and a body.
pub type Reply = (u16, String);

/// Returns the reply's JSON, or null for an empty reply.
pub fn call(method: &str, url: &str, body: Option<&Value>) -> Result<Value> {
    let (status, text) = send(method, url, body.map(Value::to_string))?;
    ensure!((200..300).contains(&status), "{method} {url}: {status}: {text}");
    if text.is_empty() {
        return Ok(Value::Null);
    }
    Ok(serde_json::from_str(&text)?)
}

fn send(method: &str, url: &str, body: Option<String>) -> Result<Reply> {
    send_with(method, url, &[], body)
}

/// A body is JSON unless `headers` say otherwise.
pub fn send_with(
    method: &str,
    url: &str,
    headers: &[(&str, &str)],
    body: Option<String>,
) -> Result<Reply> {
    let agent: Agent = Agent::config_builder()
        .proxy(None)
        .http_status_as_error(false)
        .timeout_global(Some(Duration::from_secs(100)))
        .build()
        .into();
    let request = Request::builder().method(method).uri(url);
    let request =
        headers.iter().fold(request, |request, &(name, value)| request.header(name, value));
    let mut reply = match body {
        Some(body) if headers.iter().any(|(name, _)| *name == "content-type") => {
            agent.run(request.body(body)?)?
        }
        Some(body) => agent.run(request.header("content-type", "application/json").body(body)?)?,
        None => agent.run(request.body(())?)?,
    };
    Ok((reply.status().as_u16(), reply.body_mut().read_to_string()?))
}

/// One request that [`serve`] has received.
pub struct Received {
    pub method: String,
    pub path: String,
    headers: Vec<String>,
    pub body: String,
}

impl Received {
    fn read(client: &TcpStream) -> Option<Self> {
        let mut reader = BufReader::new(client);
        let lines = (&mut reader).lines().map_while(Result::ok);
        let headers: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
        let mut words = headers.first()?.split(' ').map(String::from);
        let mut request =
            Self { method: words.next()?, path: words.next()?, headers, body: String::new() };
        let length = request.header("content-length").map_or(Ok(0), str::parse).ok()?;
        reader.take(length).read_to_string(&mut request.body).ok()?;
        Some(request)
    }

    pub fn header(&self, name: &str) -> Option<&str> {
        let mut pairs = self.headers.iter().filter_map(|line| line.split_once(':'));
        pairs.find(|(key, _)| key.eq_ignore_ascii_case(name)).map(|(_, value)| value.trim())
    }

    pub fn pass_to(&self, port: u16) -> Option<Reply> {
        let body = (!self.body.is_empty()).then(|| self.body.clone());
        send(&self.method, &format!("http://127.0.0.1:{port}{}", self.path), body).ok()
    }
}

/// A server that takes one request on each connection. If `answer` gives no reply, the server hangs
/// up.
pub fn serve(answer: impl Fn(&Received) -> Option<Reply> + Send + Sync + 'static) -> Listener {
    Listener::start(("127.0.0.1", 0), move |mut client| {
        if let Some((status, body)) = Received::read(&client).and_then(|request| answer(&request)) {
            let head = "content-type: application/json\r\nconnection: close";
            let reply = format!(
                "HTTP/1.1 {status} -\r\n{head}\r\ncontent-length: {}\r\n\r\n{body}",
                body.len()
            );
            let _ = client.write_all(reply.as_bytes());
        }
    })
}
