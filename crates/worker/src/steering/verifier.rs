//! Verifies tables in the background, in the process that has their connector.

use std::collections::BTreeSet;
use std::panic::{self, AssertUnwindSafe};
use std::sync::{Arc, Mutex, PoisonError};
use std::{slice, thread};

use rowcast_engine::failure::Failure;
use rowcast_settings::Config;

use super::host::VerificationOrder;
use crate::program::Program;
use crate::status::{ConnectorStatus, Verdict, Verification};
use crate::stop::{STACK_BYTES, Stop};

/// A process verifies one batch at a time, which bounds its memory and its load on the servers.
static TURN: Mutex<()> = Mutex::new(());

struct Verifier {
    status: Arc<ConnectorStatus>,
    program: Arc<dyn Program>,
    config: Arc<Config>,
}

pub fn follow_order(
    VerificationOrder { tables, cancels, requested_millis }: VerificationOrder,
    status: &Arc<ConnectorStatus>,
    program: &Arc<dyn Program>,
    config: Arc<Config>,
) {
    if cancels {
        let tables = BTreeSet::from_iter(tables);
        return status.verifications().cancel(|table| tables.contains(table));
    }
    if !status.verifications().queue(tables, requested_millis) {
        return;
    }
    let verifier = Verifier { status: status.clone(), program: program.clone(), config };
    if let Err(error) = thread::Builder::new().stack_size(STACK_BYTES).spawn(move || verifier.run())
    {
        tracing::warn!("cannot start a thread to verify tables: {error}");
        let mut verifications = status.verifications();
        verifications.cancel(|_| true);
        verifications.next_batch();
    }
}

impl Verifier {
    fn run(&self) {
        let _span = tracing::error_span!("connector", connector = %self.config.name).entered();
        loop {
            let _turn = TURN.lock().unwrap_or_else(PoisonError::into_inner);
            let Some((tables, stop)) = self.status.verifications().next_batch() else { return };
            self.verify(&tables, &stop);
        }
    }

    fn verify(&self, tables: &[String], stop: &Stop) {
        let work = || self.program.verify(&self.config, tables, stop);
        let outcome = panic::catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|_| {
            Err(Failure::refused("rowcast failed within itself, and the log says where"))
        });
        match (outcome, tables) {
            _ if stop.is_requested() => {}
            (Ok(mut results), _) => {
                let failed =
                    || Verification::ended(Verdict::Failed, "it was not compared".into(), None);
                for table in tables {
                    let result = results.remove(table).unwrap_or_else(failed);
                    self.status.verifications().finish(table, result);
                }
            }
            (Err(failure), [table]) => {
                let result = Verification::ended(Verdict::Failed, failure.to_string(), None);
                self.status.verifications().finish(table, result);
            }
            // One table may be the cause, and must not cost the others their results.
            (Err(_), _) => {
                let wanted = tables.iter().take_while(|_| !stop.is_requested());
                wanted.for_each(|table| self.verify(slice::from_ref(table), stop));
            }
        }
    }
}
