//! Golden files: a binlog that a real server wrote, and all that rowcast published for it.
//!
//! Each folder of `tests/golden` is one case:
//!
//! | File | Holds |
//! |---|---|
//! | `script.sql` | The statements, which ran in an empty database `shop` after the connectors had started |
//! | `connectors.properties` | Settings for all of the case's connectors, and then a `[block]` for each connector |
//! | `binlog.000001` | What the server logged for the script |
//! | `<connector>.txt` | The connector's records, its schemas and its final state, as [`Output::render`] writes them |
//!
//! `make golden` records a case that has no binlog yet. A recorded case is never recorded again,
//! because its purpose is to show that the same binlog still gives the same bytes.
//!
//! Every connector runs with `resync.automatic=false`. A replay has no tables to read, and what a
//! resync publishes depends on when it reads them. So a flag stays, and the final state shows it.

mod avro;
mod render;

use std::fs;
use std::path::PathBuf;

use anyhow::{Context, Result};

pub use self::render::{Output, Record};
use crate::connector::{Settings, workspace};

/// The name of every case's binlog file.
pub const BINLOG: &str = "binlog.000001";
/// The database in which every script runs.
pub const DATABASE: &str = "shop";

/// Lines of a connector's file for a replay, whose settings must name servers that it never contacts.
pub const NO_SERVERS: &str = "database.hostname=mysql.invalid\ndatabase.user=rowcast\n\
    bootstrap.servers=kafka.invalid:9092\nschema.registry.url=http://registry.invalid\n";

/// One folder of `tests/golden`.
pub struct Case {
    pub name: String,
    pub folder: PathBuf,
}

/// One connector of a case.
pub struct Variant {
    /// The connector's name, which is also its `topic.prefix`.
    pub name: String,
    /// All its settings except the servers' addresses and logins.
    pub settings: Settings,
    /// Its golden file.
    pub file: PathBuf,
}

impl Case {
    /// Every case, in the order of their names.
    pub fn all() -> Result<Vec<Self>> {
        let mut cases = Vec::new();
        for entry in fs::read_dir(workspace().join("tests/golden"))? {
            let folder = entry?.path();
            if folder.is_dir() {
                let name = folder.file_name().context("a folder's name")?.to_string_lossy().into();
                cases.push(Self { name, folder });
            }
        }
        cases.sort_by(|one, other| one.name.cmp(&other.name));
        Ok(cases)
    }

    /// The connectors of `connectors.properties`, in which `$prefix` stands for a connector's name.
    pub fn variants(&self) -> Result<Vec<Variant>> {
        let text = fs::read_to_string(self.folder.join("connectors.properties"))?;
        let mut blocks = text.split("\n[");
        let common = blocks.next().unwrap_or_default();
        let variant = |block: &str| {
            let (title, lines) = block.split_once(']').context("a block's title has no `]`")?;
            let name = format!("{}_{title}", self.name);
            let lines = format!(
                "topic.prefix=$prefix\ndatabase.include.list={DATABASE}\nresync.automatic=false\n\
                 {common}\n{lines}"
            );
            let settings = (lines.lines())
                .filter(|line| !line.starts_with('#'))
                .filter_map(|line| line.split_once('='))
                .map(|(key, value)| (key.into(), value.replace("$prefix", &name)))
                .collect();
            Ok(Variant { name, settings, file: self.folder.join(format!("{title}.txt")) })
        };
        blocks.map(variant).collect()
    }
}
