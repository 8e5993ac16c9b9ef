//! nginx in front of the registry, which gives it TLS and logins as a deployment's proxy would.

use std::fs;
use std::net::TcpStream;
use std::process::Command;

use anyhow::Result;

use super::{Registry, free_port};
use crate::certificates::Certificate;
use crate::install;
use crate::process::{Process, TempDir};
use crate::secret::PASSWORD;

/// A running nginx, with an `https` URL for each kind of login.
pub struct Gateway {
    pub open: String,
    pub mutual: String,
    /// For the user `cdc`, with [`PASSWORD`].
    pub basic: String,
    /// The token is [`PASSWORD`].
    pub bearer: String,
    /// This URL redirects to the registry, in plain text.
    pub downgrading: String,
    pub authority: Certificate,
    _keep_alive: (Process, Certificate, TempDir),
}

impl Gateway {
    pub fn before(registry: &Registry) -> Result<Self> {
        let prefix = install::conda("nginx-1.31", &["nginx=1.31"])?;
        let (authority, files) = (Certificate::authority("The registry's CA"), TempDir::new()?);
        let (own, ports) = (authority.issue("registry"), [(); 5].map(|()| free_port()));
        let behind = format!("http://127.0.0.1:{}", registry.port);
        let rules = [
            String::new(),
            format!("ssl_verify_client on; ssl_client_certificate {};", authority.pem_file()),
            "auth_basic registry; auth_basic_user_file users;".into(),
            format!(r#"if ($http_authorization != "Bearer {PASSWORD}") {{ return 401; }}"#),
            format!("return 307 {behind}$request_uri;"),
        ];
        let server = |(port, rule)| {
            format!(
                "server {{ listen 127.0.0.1:{port} ssl; {rule} location / {{ proxy_pass {behind}; }} }}\n"
            )
        };
        let servers: String = ports.iter().zip(rules).map(server).collect();
        let temporary = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"]
            .map(|kind| format!("{kind}_temp_path {kind};"))
            .concat();
        let (certificate, key) = (own.pem_file(), own.key_file());
        fs::write(files.join("users"), format!("cdc:{{PLAIN}}{PASSWORD}\n"))?;
        fs::write(
            files.join("nginx.conf"),
            format!(
                "daemon off; master_process off; user root; pid pid; events {{}}
                 http {{ access_log off; {temporary} ssl_certificate {certificate}; ssl_certificate_key {key};
                 {servers} }}"
            ),
        )?;
        let mut nginx = Command::new(prefix.join("bin/nginx"));
        let mut process = Process::spawn(
            nginx.args(["-e", "stderr", "-c", "nginx.conf", "-p"]).arg(files.path()),
        )?;
        process.wait_until("nginx", |_| TcpStream::connect(("127.0.0.1", ports[4])).is_ok())?;
        let [open, mutual, basic, bearer, downgrading] =
            ports.map(|port| registry.url().replace(&behind, &format!("https://127.0.0.1:{port}")));
        Ok(Self {
            open,
            mutual,
            basic,
            bearer,
            downgrading,
            authority,
            _keep_alive: (process, own, files),
        })
    }
}
