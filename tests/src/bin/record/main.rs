//! Records what the `rowcast` binary does on real servers, for later builds to be compared with.
//!
//! - `record` writes the golden files of each case that has no binlog yet.
//! - `record state RELEASE` writes what the binary stores in its own topics to `tests/releases`.
//!
//! The files hold topics' names, so the recorder always starts servers of its own.

mod golden;
mod state;

use std::env;

use anyhow::{Result, bail, ensure};
use rowcast_tests::servers::{Servers, Tuning};

fn main() -> Result<()> {
    ensure!(env::var_os("ROWCAST_SERVERS").is_none(), "unset ROWCAST_SERVERS first");
    let start_servers = || Servers::start(Tuning::QuickStart);
    let arguments = Vec::from_iter(env::args().skip(1));
    match Vec::from_iter(arguments.iter().map(String::as_str))[..] {
        [] => golden::record_new_cases(start_servers),
        ["state", release] => state::record(release, start_servers),
        _ => bail!("usage: record [state RELEASE]"),
    }
}
