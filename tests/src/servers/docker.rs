//! The same three servers, from testcontainers. Each function returns its server's port.

use anyhow::Result;
use testcontainers::core::IntoContainerPort;
use testcontainers::runners::SyncRunner;
use testcontainers::{ContainerRequest, GenericImage, ImageExt};

use super::launch::{KeepAlive, free_port};
use super::{Version, broker};
use crate::process::ExitCleanup;
use crate::sql::Session;
use crate::wait;

fn start(request: ContainerRequest<GenericImage>, port: u16, inner_port: u16) -> Result<KeepAlive> {
    let container = request.with_mapped_port(port, inner_port.tcp()).start()?;
    let cleanup = ExitCleanup::new(r#"docker rm --force --volumes "$1""#, container.id())?;
    Ok(Box::new((container, cleanup)))
}

pub fn mysql(version: Version, flags: &[&str]) -> Result<(u16, KeepAlive)> {
    let port = free_port();
    let image = if version.is_mariadb { "mariadb" } else { "mysql" };
    let request = GenericImage::new(image, &version.release())
        .with_env_var("MYSQL_ALLOW_EMPTY_PASSWORD", "yes")
        .with_env_var("MYSQL_INITDB_SKIP_TZINFO", "yes")
        .with_cmd(flags.iter().copied());
    let keep = start(request, port, 3306)?;
    wait::poll("MySQL to start", wait::TIMEOUT, || Ok(Session::open(port).ok()))?;
    Ok((port, keep))
}

pub fn kafka() -> Result<(u16, KeepAlive)> {
    let port = free_port();
    let advertised = format!("PLAINTEXT://127.0.0.1:{port},INTERNAL://localhost:9094");
    // The broker sends itself transaction markers, and cannot reach the host's port to do so.
    let network = [
        ("listeners", "PLAINTEXT://:9092,CONTROLLER://:9093,INTERNAL://:9094"),
        ("advertised.listeners", &advertised),
        ("inter.broker.listener.name", "INTERNAL"),
        (
            "listener.security.protocol.map",
            "PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT,INTERNAL:PLAINTEXT",
        ),
        ("controller.quorum.voters", "1@localhost:9093"),
    ];
    let mut request = ContainerRequest::from(GenericImage::new("apache/kafka", broker::VERSION));
    for (key, value) in broker::SETTINGS.iter().chain(&network) {
        request =
            request.with_env_var(format!("KAFKA_{}", key.replace('.', "_").to_uppercase()), *value);
    }
    Ok((port, start(request, port, 9092)?))
}

/// `key` and `value` are a variable of its environment.
pub fn registry(version: &str, key: &str, value: &str) -> Result<(u16, KeepAlive)> {
    let port = free_port();
    let image = GenericImage::new("apicurio/apicurio-registry-mem", version);
    Ok((port, start(image.with_env_var(key, value), port, 8080)?))
}
