//! The `rowcast` command. This crate has no library API.
#![forbid(unsafe_code)]

mod cli;
mod commands;
mod config;
mod copy;
mod failure;
mod halt;
mod http;
mod ledger;
mod logging;
#[cfg(test)]
mod manual;
mod planning;
mod printable;
mod progress;
mod samples;
mod servers;
mod sorter;
mod state_prefix;
mod stop;
mod task;
mod vitals;
mod worker;

use std::io::{self, Write};

use clap::{CommandFactory, Parser};

use crate::cli::{Cli, Command, Connector, Offsets};
use crate::commands::{check, offsets, request, run, schema, status, tail, verify};
use crate::config::{Config, WorkerConfig};
use crate::failure::Failure;

/// librdkafka allocates each record on our thread and frees it on its own, which glibc does slowly.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() {
    let cli = Cli::parse();
    logging::start(cli.log_level, cli.log_format);
    let status = execute(cli.command).unwrap_or_else(|failure| {
        failure.log();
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
            run::run(&load(&connector)?, until_caught_up)?
        }
        Command::Check(options) => check::run(load(&options.connector), &options)?,
        Command::Worker { file } => worker::run(WorkerConfig::load(&file)?)?,
        Command::Status { target, worker, json } => {
            return status::run(target.as_deref(), worker.as_deref(), json);
        }
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "rowcast", &mut script);
            commands::write_out(&script)?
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
            offsets::change_if_agreed(&load(&asked.connector)?, asked.yes, |config, stored| {
                offsets::set(config, stored, &gtid_set)
            })?
        }
        Command::Offsets(Offsets::Import { asked, offsets }) => {
            offsets::change_if_agreed(&load(&asked.connector)?, asked.yes, |config, stored| {
                offsets::import(config, stored, &offsets::Offset::read(config, &offsets)?)
            })?
        }
        Command::Offsets(Offsets::Export(connector)) => offsets::export(&load(&connector)?)?,
        Command::Offsets(Offsets::Skip(asked)) => {
            offsets::change_if_agreed(&load(&asked.connector)?, asked.yes, offsets::skip)?
        }
        Command::Offsets(Offsets::Reset(asked)) => {
            offsets::change_if_agreed(&load(&asked.connector)?, asked.yes, offsets::reset)?
        }
    }
    Ok(0)
}
