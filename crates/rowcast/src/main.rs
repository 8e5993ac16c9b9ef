//! The `rowcast` program. This crate has no library API.
//!
//! [`cli`] defines the command line, and [`commands`] carries each command out. [`driver`] runs the
//! engine against the real servers, once the [`prerequisites`] are met.
#![forbid(unsafe_code)]

mod address;
mod cli;
mod commands;
mod compatibility;
mod connections;
mod context;
mod driver;
#[cfg(test)]
mod example_envelope;
mod logging;
mod prerequisites;
mod progress;
mod samples;
mod tables;
mod target;

use std::io::{self, Write};

use clap::{CommandFactory, Parser};
use rowcast_engine::failure::Failure;
use rowcast_settings::{Config, WorkerConfig};

use crate::cli::{Cli, Command, ConnectorArgs, MoveArgs, OffsetsCommand};
use crate::commands::offsets::{self, MoveRequest};
use crate::commands::{check, inspect, output, run, schema, signal, status, tail, verify, worker};

/// librdkafka allocates each record on our thread and frees it on its own, which glibc does slowly.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() {
    rowcast_sink::kafka::return_freed_memory_soon();
    let cli = Cli::parse();
    logging::start(cli.log_level, cli.log_format);
    let exit_code = execute(cli.command).unwrap_or_else(|failure| {
        failure.log();
        failure.exit_code()
    });
    let _ = io::stdout().flush();
    // An ordinary exit runs OpenSSL's clean-up, which crashes any thread that is still reading.
    signal_hook::low_level::exit(exit_code.into())
}

/// Returns the exit code.
fn execute(command: Command) -> Result<u8, Failure> {
    match command {
        Command::Run { connector, until_caught_up } => {
            run::run(&load(&connector)?, until_caught_up)?
        }
        Command::Check(args) => check::run(|| load(&args.connector), &args)?,
        Command::Worker { file } => worker::run(WorkerConfig::load(&file)?)?,
        Command::Status { target, worker, json } => {
            return status::run(target.as_deref(), worker.as_deref(), json);
        }
        Command::Tail { connector, table, follow } => {
            tail::run(&load(&connector)?, table.as_deref(), follow)?
        }
        Command::Schema { connector, table, register } => {
            schema::run(&load(&connector)?, &table, register)?
        }
        Command::Inspect(args) => inspect::run(&load(&args.connector)?, &args)?,
        Command::Migrate { args, table } => {
            signal::migrate(&load(&args.connector)?, &table, args.yes)?
        }
        Command::Verify(args) => {
            let is_equal = verify::run(&load(&args.connector)?, &args)?;
            return Ok(if is_equal { 0 } else { 1 });
        }
        Command::Snapshot { signal: args, filter } => {
            signal::snapshot(&load(&args.connector)?, &args, filter)?
        }
        Command::Resync { signal: args, yes } => {
            signal::resync(&load(&args.connector)?, &args, yes)?
        }
        Command::Offsets(command) => execute_offsets(command)?,
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "rowcast", &mut script);
            output::write_bytes(&script)?
        }
    }
    Ok(0)
}

fn execute_offsets(command: OffsetsCommand) -> Result<(), Failure> {
    let run_move = |args: &MoveArgs, request: MoveRequest<'_>| {
        offsets::run_move(&load(&args.connector)?, request, args.yes)
    };
    match &command {
        OffsetsCommand::Show(connector) => offsets::show(&load(connector)?),
        OffsetsCommand::Export(connector) => offsets::export(&load(connector)?),
        OffsetsCommand::Set { args, position } => run_move(args, MoveRequest::Set(position)),
        OffsetsCommand::Skip { args, table } => run_move(args, MoveRequest::Skip(table.as_deref())),
        OffsetsCommand::Reset(args) => run_move(args, MoveRequest::Reset),
        OffsetsCommand::Import { args, offsets } => run_move(args, MoveRequest::Import(offsets)),
    }
}

fn load(connector: &ConnectorArgs) -> Result<Config, Failure> {
    Config::load(&connector.file, connector.worker.as_deref())
}
