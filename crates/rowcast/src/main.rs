//! The `rowcast` command. This crate has no library API.
#![forbid(unsafe_code)]

mod cli;
mod commands;
mod config;
mod copy;
mod failure;
mod halt;
mod ledger;
#[cfg(test)]
mod manual;
mod planning;
mod progress;
mod servers;
mod sorter;
mod stop;
mod task;

use std::io::{self, Write};

use clap::Parser;

use crate::cli::{Cli, Command, Connector, Offsets};
use crate::commands::{check, offsets, request, schema, tail, verify};
use crate::config::Config;
use crate::failure::Failure;

/// librdkafka allocates each record on our thread and frees it on its own, which glibc does slowly.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() {
    let cli = Cli::parse();
    progress::start_logging(cli.log_level);
    let status = execute(cli.command).unwrap_or_else(|failure| {
        match &failure {
            Failure::Stopped => {}
            Failure::Refused(problems) => {
                problems.iter().for_each(|problem| tracing::error!("{problem}"))
            }
            failure => tracing::error!("{failure}"),
        }
        failure.exit_code()
    });
    let _ = io::stdout().flush();
    // An ordinary exit runs OpenSSL's clean-up, which crashes any thread that is still reading.
    signal_hook::low_level::exit(status.into())
}

/// Returns the exit status.
fn execute(command: Command) -> Result<u8, Failure> {
    let load = |connector: &Connector| Config::load(&connector.file, connector.worker.as_deref());
    match command {
        Command::Run { connector, until_caught_up } => {
            task::run(&load(&connector)?, until_caught_up)?
        }
        Command::Check { connector, take_over, offsets } => {
            check::run(&load(&connector)?, take_over, offsets.as_deref())?
        }
        Command::Tail { connector, table, follow } => {
            tail::run(&load(&connector)?, table.as_deref(), follow)?
        }
        Command::Schema { connector, table } => schema::run(&load(&connector)?, &table)?,
        Command::Verify { connector, table, json, show_keys } => {
            let is_equal = verify::run(&load(&connector)?, table.as_deref(), json, show_keys)?;
            return Ok(if is_equal { 0 } else { 1 });
        }
        Command::Snapshot { request, filter } => {
            request::run(&load(&request.connector)?, &request, false, filter)?
        }
        Command::Resync(request) => request::run(&load(&request.connector)?, &request, true, None)?,
        Command::Offsets(Offsets::Show(connector)) => offsets::show(&load(&connector)?)?,
        Command::Offsets(Offsets::Set { asked, gtid_set }) => {
            offsets::change(&load(&asked.connector)?, asked.yes, |config, stored| {
                offsets::set(config, stored, &gtid_set)
            })?
        }
        Command::Offsets(Offsets::Import { asked, offsets }) => {
            offsets::change(&load(&asked.connector)?, asked.yes, |config, stored| {
                offsets::import(config, stored, &offsets)
            })?
        }
        Command::Offsets(Offsets::Export(connector)) => offsets::export(&load(&connector)?)?,
        Command::Offsets(Offsets::Skip(asked)) => {
            offsets::change(&load(&asked.connector)?, asked.yes, offsets::skip)?
        }
        Command::Offsets(Offsets::Reset(asked)) => {
            offsets::change(&load(&asked.connector)?, asked.yes, offsets::reset)?
        }
    }
    Ok(0)
}
