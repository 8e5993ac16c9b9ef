//! Apicurio, serving Confluent's schema registry API with Confluent's default compatibility rule.

use std::path::PathBuf;

use anyhow::{Context, Result};
use serde_json::{Value, json};

use super::launch::{Backend, KeepAlive, Tuning, free_port};
use crate::process::Process;
use crate::{cache, http, install, wait};

const VERSION: &str = "2.3.1.Final";
/// Later releases need Java 21.
const THIRD: &str = "3.0.9";

/// Apicurio's embedded database refuses writes that overlap, so requests take turns on one thread.
/// A single database connection would not do: a subject's second version then waits for ever.
const ONE_THREAD: (&str, &str) = ("QUARKUS_THREAD_POOL_MAX_THREADS", "1");

/// A running schema registry.
pub struct Registry {
    pub port: u16,
    _keep_alive: KeepAlive,
}

impl Registry {
    pub fn start() -> Result<Self> {
        let registry = match Backend::chosen()? {
            Backend::Local => Self::start_local(VERSION)?,
            #[cfg(feature = "docker")]
            Backend::Docker => {
                let (port, container) =
                    super::docker::registry(VERSION, ONE_THREAD.0, ONE_THREAD.1)?;
                Self::at(port, container)
            }
        };
        // Apicurio checks nothing until it is told to.
        let rule = json!({"compatibility": "BACKWARD"});
        wait::poll("the registry to take its rule", wait::TIMEOUT, || {
            Ok(http::call("PUT", &format!("{}/config", registry.url()), Some(&rule)).ok())
        })?;
        Ok(registry)
    }

    pub(super) fn at(port: u16, keep: KeepAlive) -> Self {
        Self { port, _keep_alive: keep }
    }

    /// Apicurio 3, of which only Apicurio's own API is to be used.
    pub fn start_third() -> Result<Self> {
        Self::start_local(THIRD)
    }

    fn start_local(version: &str) -> Result<Self> {
        let (dir, port) = (install_release(version)?, free_port());
        let mut process = Process::spawn(
            install::java()?
                .envs([ONE_THREAD])
                .args(Tuning::QuickStart.jvm_options())
                .args(["-Dquarkus.http.host=127.0.0.1", "-Dquarkus.log.level=WARN"])
                .arg(format!("-Dquarkus.http.port={port}"))
                .arg("-jar")
                .arg(dir.join(format!("apicurio-registry-app-{version}-runner.jar"))),
        )?;
        let search = format!("http://127.0.0.1:{port}/apis/registry/v2/search/artifacts");
        process
            .wait_until("the registry to start", |_| http::call("GET", &search, None).is_ok())?;
        Ok(Self::at(port, Box::new(process)))
    }

    pub fn url(&self) -> String {
        url(self.port)
    }

    pub fn schema(&self, id: u32) -> Result<Value> {
        let reply = http::call("GET", &format!("{}/schemas/ids/{id}", self.url()), None)?;
        Ok(serde_json::from_str(reply["schema"].as_str().context("a reply with no schema")?)?)
    }

    /// The schema with one of the ids that Apicurio gives to each version of each artifact.
    pub fn global_schema(&self, id: u32) -> Result<Value> {
        let url = format!("http://127.0.0.1:{}/apis/registry/v2/ids/globalIds/{id}", self.port);
        http::call("GET", &url, None)
    }

    /// This uses Apicurio's own API, because under Confluent's API it takes NONE to mean the global
    /// rule.
    pub fn allow_any_change(&self, subject: &str) -> Result<()> {
        let body = serde_json::json!({"type": "COMPATIBILITY", "config": "NONE"});
        let api = format!("http://127.0.0.1:{}/apis/registry/v2", self.port);
        http::call("POST", &format!("{api}/groups/default/artifacts/{subject}/rules"), Some(&body))
            .map(drop)
    }

    pub fn version_count(&self, subject: &str) -> Result<usize> {
        let reply =
            http::call("GET", &format!("{}/subjects/{subject}/versions", self.url()), None)?;
        Ok(reply.as_array().context("a reply with no list")?.len())
    }
}

/// Returns the directory of the registry's jars.
pub(super) fn install() -> Result<PathBuf> {
    install_release(VERSION)
}

fn install_release(version: &str) -> Result<PathBuf> {
    cache::entry(&format!("apicurio-{version}"), |dir| {
        let archive = format!("io.apicurio:apicurio-registry-app:{version}:tar.gz:all");
        install::maven_archive(dir, &archive)
    })
}

fn url(port: u16) -> String {
    format!("http://127.0.0.1:{port}/apis/ccompat/v6")
}
