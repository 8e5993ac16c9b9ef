//! Lets any worker answer for a connector's tables. It holds both ends of the
//! [exchange](super::table_exchange): the worker that is asked, and the one that has the connector.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::thread;
use std::time::{Duration, Instant};

use rowcast_settings::Config;
use rowcast_settings::secrets::Resolved;
use rowcast_sink::error::SinkError;

use super::config_store::Connector;
use super::table_exchange::{Page, Part, Stamp};
use super::worker::Worker;
use crate::http::{HttpError, StatusCode, unknown_connector};
use crate::program::Program;
use crate::status::{ConnectorStatus, Report, State, TableEntry, committed_tables, now_micros};
use crate::steering::{Host, VerificationOrder, follow_order};

/// A watch, a listing and an order each count for this long.
const LIFETIME: Duration = Duration::from_secs(30);
const WATCH_RENEWAL: Duration = Duration::from_secs(10);
/// How long a first request waits for the other worker.
const LISTING_WAIT: Duration = Duration::from_secs(5);
const POLL_INTERVAL: Duration = Duration::from_millis(50);
/// Even tables with long causes then fit a record of Kafka's default size.
const TABLES_PER_RECORD: usize = 200;
/// The rest after a listing, and the further rest for each page that it had to write.
const LISTING_REST: Duration = Duration::from_secs(1);
const REST_PER_PAGE: Duration = Duration::from_millis(200);

impl Host for Worker {
    fn program(&self) -> &dyn Program {
        &*self.program
    }

    /// A client that may write a connector's settings can have any SQL run anyway.
    fn takes_filters(&self) -> bool {
        true
    }

    fn config(&self, connector: &str) -> Result<Arc<Config>, HttpError> {
        Ok(self.config.connector(self.connector(connector)?.settings())?.into())
    }

    fn placeholders(&self, connector: &str) -> Result<Resolved, HttpError> {
        Ok(self.config.resolved(self.connector(connector)?.settings()))
    }

    fn tables(&self, connector: &str) -> Result<(Vec<TableEntry>, Report), HttpError> {
        if let Some(status) = self.local_status(connector) {
            return Ok((status.tables(), status.report()));
        }
        let report = self.status_of(connector).report;
        if report.state != State::Unassigned
            && let Some(tables) = self.watch_tables(connector)?
        {
            return Ok((tables, report));
        }
        // With no worker to ask, the connector's own topic still has all but the counters.
        let mut stored = committed_tables(&*Host::config(self, connector)?)?.tables;
        self.placeholders(connector)?.undo_in(stored.iter_mut().flat_map(|it| it.causes_mut()));
        Ok((stored.into_iter().map(TableEntry::from).collect(), report))
    }

    fn order(&self, connector: &str, order: VerificationOrder) -> Result<(), HttpError> {
        if let Some(status) = self.local_status(connector) {
            follow_order(order, &status, &self.program, Host::config(self, connector)?);
        } else if self.status_of(connector).report.state != State::Unassigned {
            for tables in order.tables.chunks(TABLES_PER_RECORD) {
                // The ids sort by time, so a cancellation follows the request that it is for.
                let id = format!("{:020}-{}", now_micros(), uuid::Uuid::new_v4());
                let part = VerificationOrder { tables: tables.to_vec(), ..order };
                self.statuses.put_part(connector, &Part::Order(id), &part)?;
            }
        } else if !order.cancels {
            let message = "no worker has the connector, so none can verify its tables";
            return Err(HttpError::new(StatusCode::SERVICE_UNAVAILABLE, message));
        }
        Ok(())
    }
}

impl Worker {
    fn connector(&self, name: &str) -> Result<Arc<Connector>, HttpError> {
        self.configs.get(name).ok_or_else(|| unknown_connector(name))
    }

    fn local_status(&self, connector: &str) -> Option<Arc<ConnectorStatus>> {
        self.tasks().get(connector).map(|task| task.status().clone())
    }

    /// `None` if the worker that has the connector does not answer in time.
    fn watch_tables(&self, connector: &str) -> Result<Option<Vec<TableEntry>>, SinkError> {
        let watch = self.statuses.exchange(connector, |exchange| exchange.watch);
        if watch.is_none_or(|watch| watch.age() > WATCH_RENEWAL) {
            self.statuses.put_part(connector, &Part::Watch, &Stamp::now())?;
        }
        let began = Instant::now();
        loop {
            let tables = self.statuses.exchange(connector, |exchange| {
                exchange.listing.filter(|listing| listing.age() < LIFETIME)?;
                // While the pages are being rewritten, a table can be on two of them.
                let entries = exchange.pages.values().flat_map(|page| &page.tables);
                let by_name = BTreeMap::from_iter(entries.map(|it| (&it.status.table, it)));
                Some(by_name.into_values().cloned().collect())
            });
            if tables.is_some() || began.elapsed() > LISTING_WAIT {
                return Ok(tables);
            }
            thread::sleep(POLL_INTERVAL);
        }
    }
}

/// Serves the other workers' watches and orders, for the connectors of this worker.
#[derive(Default)]
pub(super) struct TableRelay {
    next_listings: BTreeMap<String, Instant>,
}

impl TableRelay {
    pub fn serve(
        &mut self,
        worker: &Worker,
        connector: &str,
        status: &Arc<ConnectorStatus>,
    ) -> Result<(), SinkError> {
        let (watch, orders) =
            worker.statuses.exchange(connector, |it| (it.watch, it.orders.clone()));
        for (id, order) in orders {
            worker.statuses.remove_part(connector, &Part::Order(id))?;
            let age = (now_micros() / 1000).saturating_sub(order.requested_millis);
            if Duration::from_millis(age) < LIFETIME
                && let Ok(config) = Host::config(worker, connector)
            {
                follow_order(order, status, &worker.program, config);
            }
        }
        self.next_listings.retain(|_, next| *next > Instant::now());
        match watch {
            Some(watch) if watch.age() > LIFETIME => worker.statuses.clear_exchange(connector)?,
            Some(_) if !self.next_listings.contains_key(connector) => {
                // The first time stands if the listing fails.
                self.next_listings.insert(connector.into(), Instant::now() + WATCH_RENEWAL);
                let rest =
                    LISTING_REST + REST_PER_PAGE * list(worker, connector, &status.tables())?;
                self.next_listings.insert(connector.into(), Instant::now() + rest);
            }
            _ => {}
        }
        Ok(())
    }
}

/// Brings the pages up to date, and returns how many of them it had to write.
fn list(worker: &Worker, connector: &str, tables: &[TableEntry]) -> Result<u32, SinkError> {
    let (statuses, pages, mut written) = (&worker.statuses, tables.chunks(TABLES_PER_RECORD), 0);
    let count = pages.len();
    for (number, tables) in pages.enumerate() {
        let is_stored = |page: &Page| page.tables == tables;
        if !statuses.exchange(connector, |it| it.pages.get(&number).is_some_and(is_stored)) {
            statuses.put_part(connector, &Part::Page(number), &Page { tables: tables.to_vec() })?;
            written += 1;
        }
    }
    let surplus: Vec<_> =
        statuses.exchange(connector, |it| it.pages.range(count..).map(|it| *it.0).collect());
    surplus.into_iter().try_for_each(|it| statuses.remove_part(connector, &Part::Page(it)))?;
    statuses.put_part(connector, &Part::Listing, &Stamp::now()).map(|()| written)
}
