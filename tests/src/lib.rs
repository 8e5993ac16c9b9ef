//! Real servers, a driver for the `rowcast` binary, and an oracle that judges what it published.
//!
//! Nothing here depends on rowcast's own crates, so a fault in them cannot hide itself.
//!
//! | Variable | Meaning |
//! |---|---|
//! | `ROWCAST_BIN` | the binary under test |
//! | `ROWCAST_CACHE` | where downloads are kept; `~/.cache/rowcast` by default |
//! | `MYSQL_VERSION` | `5.7`, `8.0`, `8.4` (the default), `9`, `mariadb-10.11` or `mariadb-11.8` |
//! | `SERVERS` | `local` (the default), or `docker`, which needs the cargo feature `docker` |
//! | `ROWCAST_SERVERS` | servers to reuse, as the `servers` binary prints it |
//! | `SCREENSHOTS` | a folder in which the tests of the status page save their screenshots |
//! | `SEED` | the seed of the randomised tests; 1 by default, and a new one in each `make test-all` |

pub mod audit;
pub mod browser;
pub mod cache;
pub mod certificates;
pub mod connector;
pub mod datum;
pub mod golden;
pub mod http;
pub mod install;
pub mod issuer;
pub mod names;
pub mod oracle;
pub mod process;
pub mod proxy;
pub mod records;
pub mod relay;
pub mod run;
pub mod secret;
pub mod servers;
pub mod sql;
pub mod stored_state;
pub mod topics;
pub mod wait;
pub mod worker;
pub mod workload;
