//! The `rowcast` program. This crate has no library API.
//!
//! [`cli`] defines the command line, and [`commands`] carries each command out. [`driver`] runs the
//! engine against the real servers, once the [`prerequisites`] are met.
#![forbid(unsafe_code)]

mod access;
mod address;
mod cli;
mod client;
mod commands;
mod compatibility;
mod connections;
mod context;
mod driver;
#[cfg(test)]
mod example_envelope;
mod logging;
mod moment;
mod prerequisites;
mod program;
mod progress;
mod samples;
mod tables;
mod target;

use std::env;
use std::io::{self, Write};
use std::sync::Arc;

use clap::{CommandFactory, Parser};
use rowcast_engine::failure::Failure;
use rowcast_settings::WorkerConfig;
use rowcast_worker::api::{Action, CheckpointMove, MoveOptions, TableRequest};

use crate::access::{Access, load};
use crate::cli::{Cli, Command, MoveArgs, OffsetsCommand, SignalArgs};
use crate::commands::{
    actions, check, init, inspect, offsets, output, run, schema, status, tail, verify,
};
use crate::program::Rowcast;

/// librdkafka allocates each record on our thread and frees it on its own, which glibc does slowly.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() {
    rowcast_sink::kafka::return_freed_memory_soon();
    let cli = Cli::parse_from(access::join_url_and_name(env::args_os().collect()));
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
        Command::Init(args) => init::run(&args)?,
        Command::Run { connector, until_caught_up } => {
            run::run(load(&connector, "run")?.into(), Arc::new(Rowcast), until_caught_up)?
        }
        Command::Check(args) => check::run(&args)?,
        Command::Worker { file } => {
            progress::hide_bars();
            rowcast_worker::run(WorkerConfig::load(&file)?, Arc::new(Rowcast))?
        }
        Command::Status(args) => return status::run(&args),
        Command::Tail(args) => {
            tail::run(&load(&args.connector, "tail, which shows rows,")?, &args)?
        }
        Command::Schema { connector, table, register } => {
            schema::run(&Access::of(&connector)?, &table, register)?
        }
        Command::Inspect(args) => {
            inspect::run(&load(&args.connector, "inspect, which can show rows,")?, &args)?
        }
        Command::Migrate { args, table } => {
            let (tables, confirm) = (vec![table], args.yes);
            let request = TableRequest { tables, confirm, ..Default::default() };
            actions::run(&Access::of(&args.connector)?, Action::Migrate, request, false)?
        }
        Command::Verify(args) => {
            let is_equal = verify::run(&Access::of(&args.connector)?, &args)?;
            return Ok(if is_equal { 0 } else { 1 });
        }
        Command::Snapshot { signal, filter } => {
            read_tables(Action::Snapshot, signal, TableRequest { filter, ..Default::default() })?
        }
        Command::Resync { signal, yes: confirm } => {
            read_tables(Action::Resync, signal, TableRequest { confirm, ..Default::default() })?
        }
        Command::Cancel { connector, tables } => {
            let request = TableRequest { tables, ..Default::default() };
            actions::run(&Access::of(&connector)?, Action::Cancel, request, false)?
        }
        Command::Offsets(command) => execute_offsets(command)?,
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "rowcast", &mut script);
            output::write_bytes(&script)?
        }
        Command::Man { folder } => {
            clap_mangen::generate_to(Cli::command(), &folder).map_err(|error| {
                Failure::refused(format!("cannot write to {}: {error}", folder.display()))
            })?
        }
    }
    Ok(0)
}

fn read_tables(action: Action, args: SignalArgs, options: TableRequest) -> Result<(), Failure> {
    let SignalArgs { connector, tables, flagged, wait } = args;
    actions::run(
        &Access::of(&connector)?,
        action,
        TableRequest { tables, flagged, ..options },
        wait,
    )
}

fn execute_offsets(command: OffsetsCommand) -> Result<(), Failure> {
    let run_move = |MoveArgs { connector, yes }, kind, options| {
        offsets::run_move(&Access::of(&connector)?, (kind, options), yes)
    };
    let none = MoveOptions::default();
    match command {
        OffsetsCommand::Show(connector) => offsets::show(&Access::of(&connector)?),
        OffsetsCommand::Export(connector) => offsets::export(&load(&connector, "an export")?),
        OffsetsCommand::Set { args, position, time } => {
            run_move(args, CheckpointMove::Set, MoveOptions { position, time, ..none })
        }
        OffsetsCommand::Skip { args, table } => {
            run_move(args, CheckpointMove::Skip, MoveOptions { table, ..none })
        }
        OffsetsCommand::Reset(args) => run_move(args, CheckpointMove::Reset, none),
        OffsetsCommand::Import { args, offsets } => {
            offsets::run_import(&load(&args.connector, "an import")?, &offsets, args.yes)
        }
    }
}
