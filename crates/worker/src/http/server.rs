//! Accepts connections, and keeps what any client can take within bounds.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;
use std::{io, thread};

use http_body_util::{BodyExt, Full};
use hyper::body::{Bytes, Incoming};
use hyper::header::CONTENT_TYPE;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper::{Method, Response};
use hyper_util::rt::{TokioIo, TokioTimer};
use percent_encoding::percent_decode_str;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpListener;
use tokio::sync::Semaphore;
use tokio::time::{sleep, timeout};
use tokio_native_tls::TlsAcceptor;

use super::guard::Guard;
use super::{Reply, Request, Service};
use crate::config::Listeners;
use crate::failure::Failure;

const MAX_BODY_BYTES: usize = 256 << 10;
/// How much of a body that is too large is read and dropped, so that its sender gets to read why.
const MAX_DROPPED_BYTES: usize = 16 << 20;
const MAX_HEAD_BYTES: usize = 32 << 10;
const MAX_CONNECTIONS: usize = 256;
const MAX_ROUTES_AT_ONCE: usize = 16;
/// For a handshake, a request's head or its body, and so for a connection that stands idle.
const PATIENCE: Duration = Duration::from_secs(20);
/// Also ends a connection whose client never reads.
const CONNECTION_LIFE: Duration = Duration::from_secs(600);

struct Front {
    guard: Guard,
    service: Arc<dyn Service>,
}

/// Binds each listener, and serves them from a thread for as long as the process lasts.
pub fn serve(listeners: &Listeners, service: Arc<dyn Service>) -> Result<(), Failure> {
    if listeners.all.is_empty() {
        return Ok(());
    }
    let refused = |error: &dyn std::fmt::Display| Failure::refused(format!("listeners: {error}"));
    let mut builder = tokio::runtime::Builder::new_current_thread();
    let runtime = builder
        .enable_all()
        .max_blocking_threads(MAX_ROUTES_AT_ONCE)
        .build()
        .map_err(|it| refused(&it))?;
    let tls = listeners.identity.as_ref().map(|it| {
        let identity = native_tls::Identity::from_pkcs8(it.chain.as_bytes(), it.key.as_bytes())?;
        native_tls::TlsAcceptor::builder(identity)
            .min_protocol_version(Some(native_tls::Protocol::Tlsv12))
            .build()
    });
    let tls = tls.transpose().map_err(|it| refused(&it))?.map(TlsAcceptor::from);
    let front = Arc::new(Front { guard: Guard::new(listeners), service });
    for listener in &listeners.all {
        let bound = runtime.block_on(TcpListener::bind(listener.address));
        let socket = bound.map_err(|error: io::Error| {
            refused(&format!("cannot listen on {}: {error}", listener.address))
        })?;
        runtime.spawn(accept(socket, tls.clone().filter(|_| listener.is_secure), front.clone()));
        tracing::info!("listening on {}", listener.url());
    }
    thread::spawn(move || runtime.block_on(std::future::pending::<()>()));
    Ok(())
}

async fn accept(socket: TcpListener, tls: Option<TlsAcceptor>, front: Arc<Front>) {
    let places = Arc::new(Semaphore::new(MAX_CONNECTIONS));
    while let Ok(place) = places.clone().acquire_owned().await {
        // It fails while the process is out of file descriptors.
        let Ok((stream, _)) = socket.accept().await else {
            sleep(Duration::from_millis(100)).await;
            continue;
        };
        let (tls, front) = (tls.clone(), front.clone());
        tokio::spawn(async move {
            let _ = stream.set_nodelay(true);
            match tls {
                None => front.converse(stream).await,
                Some(tls) => {
                    if let Ok(Ok(stream)) = timeout(PATIENCE, tls.accept(stream)).await {
                        front.converse(stream).await;
                    }
                }
            }
            drop(place);
        });
    }
}

impl Front {
    async fn converse(&self, stream: impl AsyncRead + AsyncWrite + Unpin + 'static) {
        let answer =
            service_fn(async |request| Ok::<_, Infallible>(respond(self.answer(request).await)));
        let mut builder = http1::Builder::new();
        builder.timer(TokioTimer::new()).header_read_timeout(PATIENCE).max_buf_size(MAX_HEAD_BYTES);
        let mut connection = std::pin::pin!(builder.serve_connection(TokioIo::new(stream), answer));
        if timeout(CONNECTION_LIFE, &mut connection).await.is_err() {
            connection.as_mut().graceful_shutdown();
            let _ = timeout(CONNECTION_LIFE / 4, connection).await;
        }
    }

    async fn answer(&self, request: hyper::Request<Incoming>) -> Result<Reply, Reply> {
        let (head, body) = request.into_parts();
        let is_read = head.method == Method::GET || head.method == Method::HEAD;
        if is_read && head.uri.path() == "/health" {
            return Ok(super::health(&*self.service));
        }
        self.guard.admit(&head.headers)?;
        if let Some(reply) =
            is_read.then(|| super::observe(&*self.service, head.uri.path())).flatten()
        {
            return Ok(reply);
        }
        let body = timeout(PATIENCE, read(body))
            .await
            .map_err(|_| Reply::error(408, "the body came too slowly"))??;
        let kind = head.headers.get(CONTENT_TYPE).and_then(|kind| kind.to_str().ok());
        if !body.is_empty()
            && kind.is_some_and(|kind| !kind.to_ascii_lowercase().starts_with("application/json"))
        {
            return Err(Reply::error(415, "the body's Content-Type must be application/json"));
        }
        let segments = head.uri.path().split('/').filter(|segment| !segment.is_empty());
        let request = Request {
            method: if is_read { "GET".into() } else { head.method.to_string() },
            path: segments.map(|it| percent_decode_str(it).decode_utf8_lossy().into()).collect(),
            query: form_urlencoded::parse(head.uri.query().unwrap_or_default().as_bytes())
                .into_owned()
                .collect(),
            body,
        };
        let service = self.service.clone();
        let routed = tokio::task::spawn_blocking(move || service.route(&request)).await;
        routed.map_err(|_| Reply::error(500, "the request failed, and the log says why"))?
    }
}

async fn read(mut body: Incoming) -> Result<String, Reply> {
    let (mut bytes, mut length) = (Vec::new(), 0);
    while length < MAX_DROPPED_BYTES
        && let Some(frame) = body.frame().await
    {
        let data = frame
            .map_err(|_| Reply::error(400, "the body is cut short"))?
            .into_data()
            .unwrap_or_default();
        length += data.len();
        if length <= MAX_BODY_BYTES {
            bytes.extend_from_slice(&data);
        }
    }
    match encoding_rs::UTF_8.decode(&bytes) {
        _ if length > MAX_BODY_BYTES => {
            Err(Reply::error(413, "the body is over the limit of 256 KiB"))
        }
        (text, _, false) => Ok(text.into_owned()),
        _ => Err(Reply::error(400, "the body is not UTF-8 text")),
    }
}

fn respond(outcome: Result<Reply, Reply>) -> Response<Full<Bytes>> {
    let (Ok(Reply { status, headers, body }) | Err(Reply { status, headers, body })) = outcome;
    let head = headers
        .into_iter()
        .fold(Response::builder().status(status), |all, (name, value)| all.header(name, value));
    head.body(body.into()).unwrap_or_default()
}
