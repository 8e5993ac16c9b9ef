//! Asks before a command does what cannot be undone.

use std::io::{self, IsTerminal};

use rowcast_engine::failure::Failure;

/// Fails unless a person at a terminal agrees. The command must have said what it would do.
pub fn ask_on_terminal() -> Result<(), Failure> {
    if !io::stdin().is_terminal() {
        return Err(Failure::refused(
            "nothing was changed. Fix: give --yes, or answer on a terminal",
        ));
    }
    eprint!("Go ahead? [y/N] ");
    let answer = io::stdin().lines().next().and_then(Result::ok);
    match answer.map(|answer| answer.trim().to_lowercase()).as_deref() {
        Some("y" | "yes") => Ok(()),
        _ => Err(Failure::refused("nothing was changed")),
    }
}
