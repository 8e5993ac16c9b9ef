//! The same three servers, from testcontainers.

use anyhow::Result;
use testcontainers::core::IntoContainerPort;
use testcontainers::runners::SyncRunner;
use testcontainers::{ContainerRequest, GenericImage, ImageExt};

use super::{Kafka, Keep, Mysql, Registry, free_port, kafka, registry};
use crate::process::Janitor;
use crate::sql::Session;
use crate::wait;

fn start(request: ContainerRequest<GenericImage>, port: u16, inner_port: u16) -> Result<Keep> {
    let container = request.with_mapped_port(port, inner_port.tcp()).start()?;
    let janitor = Janitor::new(r#"docker rm --force --volumes "$1""#, container.id())?;
    Ok(Box::new((container, janitor)))
}

pub fn mysql(version: &str, flags: &[&str]) -> Result<Mysql> {
    let port = free_port();
    let request = GenericImage::new("mysql", version)
        .with_env_var("MYSQL_ALLOW_EMPTY_PASSWORD", "yes")
        .with_env_var("MYSQL_INITDB_SKIP_TZINFO", "yes")
        .with_cmd(flags.iter().copied());
    let keep = start(request, port, 3306)?;
    wait::poll("MySQL to start", wait::PATIENCE, || Ok(Session::open(port).ok()))?;
    Ok(Mysql::at(port, keep))
}

pub fn kafka() -> Result<Kafka> {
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
    let mut request = ContainerRequest::from(GenericImage::new("apache/kafka", kafka::VERSION));
    for (key, value) in kafka::SETTINGS.iter().chain(&network) {
        request =
            request.with_env_var(format!("KAFKA_{}", key.replace('.', "_").to_uppercase()), *value);
    }
    Ok(Kafka::at(port, start(request, port, 9092)?))
}

pub fn registry() -> Result<Registry> {
    let port = free_port();
    let image = GenericImage::new("apicurio/apicurio-registry-mem", registry::VERSION);
    let (key, value) = registry::ONE_THREAD;
    Ok(Registry::at(port, start(image.with_env_var(key, value), port, 8080)?))
}
