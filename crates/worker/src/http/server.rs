//! Accepts connections, and limits the time and memory that clients can take.

use std::fmt::Display;
use std::sync::Arc;
use std::thread;
use std::time::Duration;

use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper::{Method, StatusCode};
use hyper_util::rt::{TokioIo, TokioTimer};
use rowcast_engine::failure::Failure;
use rowcast_engine::settings::{Identity, Reloading};
use rowcast_settings::listeners::Listeners;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpListener;
use tokio::sync::Semaphore;
use tokio::time::{sleep, timeout};
use tokio_native_tls::TlsAcceptor;

use super::auth::Authorizer;
use super::monitoring::{self, HEALTH_PATH, METRICS_PATH, STATUS_PATH};
use super::request::Request;
use super::response::{HttpError, Response};
use super::service::Service;
use super::{body, page};

/// The limit on a request line and its headers together.
const MAX_HEAD_BYTES: usize = 32 << 10;
const MAX_CONNECTIONS_PER_LISTENER: usize = 256;
/// How many calls of [`Service::handle`] run at once. Further requests wait.
const MAX_HANDLER_THREADS: usize = 16;
/// The time for each of a TLS handshake, a request's head and its body. It also closes a connection
/// that is idle.
const READ_TIMEOUT: Duration = Duration::from_secs(20);
/// After this time a connection takes no further request.
const CONNECTION_LIFETIME: Duration = Duration::from_secs(600);
/// The time that its last request then has. This ends a connection whose client never reads.
const CLOSE_TIMEOUT: Duration = Duration::from_secs(150);
const ACCEPT_RETRY_WAIT: Duration = Duration::from_millis(100);

/// What all connections share.
struct Server {
    authorizer: Authorizer,
    service: Arc<dyn Service>,
}

/// Binds each listener, and serves them all from a new thread until the process ends.
pub fn serve(listeners: &Listeners, service: Arc<dyn Service>) -> Result<(), Failure> {
    if listeners.all.is_empty() {
        return Ok(());
    }
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .max_blocking_threads(MAX_HANDLER_THREADS)
        .build()
        .map_err(cannot_serve)?;
    let tls = listeners.identity.map(|it| it.as_ref().map(tls_acceptor).transpose().map(Arc::new));
    let tls = tls.map_err(cannot_serve)?;
    let server = Arc::new(Server { authorizer: Authorizer::new(listeners), service });
    for listener in &listeners.all {
        let socket = runtime.block_on(TcpListener::bind(listener.address)).map_err(|error| {
            cannot_serve(format!("cannot listen on {}: {error}", listener.address))
        })?;
        let tls = if listener.is_secure { tls.clone() } else { Reloading::default() };
        runtime.spawn(server.clone().accept_connections(socket, tls));
        tracing::info!("listening on {}", listener.url());
    }
    thread::spawn(move || runtime.block_on(std::future::pending::<()>()));
    Ok(())
}

fn cannot_serve(cause: impl Display) -> Failure {
    Failure::refused(format!("listeners: {cause}"))
}

fn tls_acceptor(pem: &Identity) -> native_tls::Result<TlsAcceptor> {
    let identity = native_tls::Identity::from_pkcs8(pem.chain.as_bytes(), pem.key.as_bytes())?;
    let acceptor = native_tls::TlsAcceptor::builder(identity)
        .min_protocol_version(Some(native_tls::Protocol::Tlsv12))
        .build()?;
    Ok(acceptor.into())
}

impl Server {
    async fn accept_connections(
        self: Arc<Self>,
        socket: TcpListener,
        tls: Reloading<Option<TlsAcceptor>>,
    ) {
        let permits = Arc::new(Semaphore::new(MAX_CONNECTIONS_PER_LISTENER));
        while let Ok(permit) = permits.clone().acquire_owned().await {
            // Accepting fails while the process is out of file descriptors.
            let Ok((stream, _)) = socket.accept().await else {
                sleep(ACCEPT_RETRY_WAIT).await;
                continue;
            };
            let (server, tls) = (self.clone(), tls.get());
            tokio::spawn(async move {
                let _ = stream.set_nodelay(true);
                match &*tls {
                    None => server.serve_connection(stream).await,
                    Some(tls) => {
                        if let Ok(Ok(stream)) = timeout(READ_TIMEOUT, tls.accept(stream)).await {
                            server.serve_connection(stream).await;
                        }
                    }
                }
                drop(permit);
            });
        }
    }

    async fn serve_connection(&self, stream: impl AsyncRead + AsyncWrite + Unpin + 'static) {
        let respond = service_fn(async |request| {
            self.respond(request).await.unwrap_or_else(Response::from).into_hyper()
        });
        let mut builder = http1::Builder::new();
        builder
            .timer(TokioTimer::new())
            .header_read_timeout(READ_TIMEOUT)
            .max_buf_size(MAX_HEAD_BYTES);
        let mut connection =
            std::pin::pin!(builder.serve_connection(TokioIo::new(stream), respond));
        if timeout(CONNECTION_LIFETIME, &mut connection).await.is_err() {
            connection.as_mut().graceful_shutdown();
            let _ = timeout(CLOSE_TIMEOUT, connection).await;
        }
    }

    /// No data is given with no authorization, and no body is read before that check.
    async fn respond(&self, request: hyper::Request<Incoming>) -> Result<Response, HttpError> {
        let (head, body) = request.into_parts();
        let is_read = head.method == Method::GET || head.method == Method::HEAD;
        if is_read && head.uri.path() == HEALTH_PATH {
            return Ok(monitoring::health(&*self.service));
        }
        if let Some(file) = page::file(head.uri.path()).filter(|_| is_read) {
            return self.authorizer.authorize_page(&head.headers).map(|()| file);
        }
        self.authorizer.authorize(&head.method, &head.headers)?;
        match head.uri.path() {
            STATUS_PATH if is_read => return Ok(monitoring::status(&*self.service)),
            METRICS_PATH if is_read => return monitoring::metrics(&*self.service),
            _ => {}
        }
        let body = timeout(READ_TIMEOUT, body::read(body)).await.map_err(|_| {
            HttpError::new(StatusCode::REQUEST_TIMEOUT, "the body came too slowly")
        })??;
        if !body.is_empty() {
            body::check_content_type(&head.headers)?;
        }
        let request = Request::new(head.method, &head.uri, body);
        let service = self.service.clone();
        let handled = tokio::task::spawn_blocking(move || service.handle(&request)).await;
        handled.map_err(|_| HttpError::internal("the request failed, and the log says why"))?
    }
}
