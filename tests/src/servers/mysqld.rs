//! The program of a MySQL or MariaDB server, and an empty data directory for it.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};

use super::Version;
use crate::process::{TempDir, run};
use crate::{cache, install};

/// Returns the prefix that the server is installed under.
pub(super) fn install(version: Version) -> Result<PathBuf> {
    let (name, release) = (cache_name(version), version.release());
    // conda-forge has no MariaDB server. Its plugins are in a package that needs much more.
    let debian = |suite| install::debian_with_libraries(&name, suite, &MARIADB_PACKAGES);
    match version {
        Version::MARIADB_10_11 => debian("bookworm"),
        Version::MARIADB_11_8 => debian("trixie"),
        Version::MYSQL_5_7 => install::conda(&name, &[&format!("mysql={release}")]),
        _ => install::conda(&name, &[&format!("mysql-server={release}")]),
    }
}

const MARIADB_PACKAGES: [&str; 2] = ["mariadb-server-core", "mariadb-server"];

fn cache_name(version: Version) -> String {
    format!("{}-{}", if version.is_mariadb { "mariadb" } else { "mysql" }, version.release())
}

/// The command that runs the server on the directory `data`.
pub(super) fn command(version: Version, data: &Path) -> Result<Command> {
    let prefix = install(version)?;
    let path = |flag: &str, path: &Path| format!("--{flag}={}", path.display());
    let mut command = match version.is_mariadb {
        true => install::debian_program(&prefix, "usr/sbin/mariadbd")?,
        false => Command::new(prefix.join("bin/mysqld")),
    };
    command.arg("--no-defaults").arg(path("datadir", data));
    if version.is_mariadb {
        command.arg(path("plugin-dir", &prefix.join("usr/lib/mysql/plugin")));
    }
    if !version.is_modern() {
        command.arg(path("lc-messages-dir", &shared_files(version, &prefix).0));
        // Its `LOAD_FILE` reads only a file that everyone may read.
        command.env("UMASK", "0644");
    }
    if run(Command::new("id").arg("-u"))?.trim() == "0" {
        command.arg("--user=root");
    }
    Ok(command)
}

/// The directory of the server's messages and scripts, and the word that begins each script's name.
fn shared_files(version: Version, prefix: &Path) -> (PathBuf, &'static str) {
    match version {
        Version::MARIADB_10_11 => (prefix.join("usr/share/mysql"), "mysql"),
        Version::MARIADB_11_8 => (prefix.join("usr/share/mariadb"), "mariadb"),
        _ => (prefix.join("share/mysql"), "mysql"),
    }
}

/// An initialised data directory. Copying one is several times quicker than making one.
pub(super) fn empty_data(version: Version) -> Result<PathBuf> {
    cache::entry(&format!("{}-data", cache_name(version)), |dir| {
        let mut command = command(version, dir)?;
        command.arg(match version.is_modern() {
            true => "--innodb-redo-log-capacity=8M",
            false => "--innodb-log-file-size=16M",
        });
        if version.is_mariadb {
            fs::create_dir(dir)?;
            return bootstrap(version, command);
        }
        run(command.arg("--initialize-insecure"))?;
        // Without this file, each copy makes up a server_uuid of its own.
        Ok(fs::remove_file(dir.join("auto.cnf"))?)
    })
}

/// Does the work of `mariadb-install-db`, which cannot start a server that needs its own loader.
fn bootstrap(version: Version, mut server: Command) -> Result<()> {
    let (directory, word) = shared_files(version, &install(version)?);
    let mut script =
        String::from("CREATE DATABASE mysql;\nUSE mysql;\nSET @auth_root_socket = NULL;\n");
    for part in ["system_tables", "performance_tables", "system_tables_data"] {
        let file = directory.join(format!("{word}_{part}.sql"));
        script += &fs::read_to_string(&file).with_context(|| file.display().to_string())?;
    }
    let scratch = TempDir::new()?;
    fs::write(scratch.join("script"), script)?;
    server.arg("--bootstrap").arg(format!("--tmpdir={}", scratch.path().display()));
    let output = server.stdin(File::open(scratch.join("script"))?).output()?;
    ensure!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    Ok(())
}
