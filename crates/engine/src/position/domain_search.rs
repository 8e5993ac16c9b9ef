//! Finds a position in MariaDB's GTIDs among the transactions of some server's binlog.
//!
//! Servers agree only on the order within each domain. So what is done need not be one stretch of
//! this binlog. Invariant: a transaction counts as done only if it lies, in its domain, no later than
//! the very GTID that the position has there. See `a_failover_between_mariadb_servers_loses_and_repeats_nothing`.

use std::collections::BTreeMap;

use rowcast_decoder::{DomainGtid, DomainPosition, GtidSet, LogPosition, TransactionId};

use super::domains::Domains;
use crate::mysql::{Cut, ServerDomains, TransactionSet};

/// Why the position is not in the binlog.
#[derive(Debug, PartialEq, thiserror::Error)]
pub(super) enum Absence {
    #[error("the server never executed {0}")]
    NotExecuted(DomainGtid),
    #[error("the server has purged transactions that follow those GTIDs, or never logged them")]
    Purged,
    #[error("the server has another transaction in the place of {0}")]
    Replaced(DomainGtid),
}

pub(super) struct DomainSearch<'a> {
    wanted: &'a Domains,
    /// For each domain whose done transactions are not all found, the last of them.
    pending: BTreeMap<u32, DomainGtid>,
    /// The transactions that are begun and not done, and that have not been found.
    begun: Vec<DomainGtid>,
    /// The last transaction of each domain before the next one that is read.
    before: DomainPosition,
    found: Found,
    /// Where the present run of done transactions starts.
    run_start: Option<Cut>,
    runs: Vec<std::ops::Range<Cut>>,
}

#[derive(Debug, Default, PartialEq)]
pub(super) struct Found {
    pub done: TransactionSet,
    /// Where each of the begun transactions starts.
    pub begun: Vec<(DomainGtid, LogPosition)>,
    /// Whether the position's last transaction was found, and has the same time here.
    pub is_proved: bool,
}

impl<'a> DomainSearch<'a> {
    /// `split` are the transactions of which a part is published.
    pub fn new(
        wanted: &'a Domains,
        split: impl IntoIterator<Item = DomainGtid>,
        server: &ServerDomains,
    ) -> Result<Self, Absence> {
        let mut pending = BTreeMap::new();
        for gtid in wanted.passed.iter() {
            let [logged, applied] = [&server.logged, &server.applied].map(|it| it.get(gtid.domain));
            let last_done = match applied {
                _ if logged.is_some_and(|it| it.sequence >= gtid.sequence) => Some(gtid),
                // A replica that was made from a backup has applied more than it has logged.
                Some(applied) if applied == gtid => logged,
                Some(applied) if applied.sequence > gtid.sequence => return Err(Absence::Purged),
                _ => return Err(Absence::NotExecuted(gtid)),
            };
            pending.extend(last_done.map(|it| (it.domain, it)));
        }
        let begun = Vec::from_iter(wanted.prepared.iter().copied().chain(split));
        let is_logged = |gtid: &&DomainGtid| {
            server.logged.get(gtid.domain).is_some_and(|it| it.sequence >= gtid.sequence)
        };
        if let Some(gtid) = begun.iter().find(|it| !is_logged(it)) {
            return Err(Absence::NotExecuted(*gtid));
        }
        let (before, found, runs) = Default::default();
        Ok(Self { wanted, pending, begun, before, found, run_start: Some(Cut::default()), runs })
    }

    /// Whether the search can start in a file that follows these transactions: all of them are done.
    /// With `needs_last`, the file must also come no later than the position's last transaction.
    pub fn can_start_after(&self, earlier: &DomainPosition, needs_last: bool) -> bool {
        let last = self.wanted.last.map(|(gtid, _)| gtid).filter(|_| needs_last);
        let is_done = |it: DomainGtid| {
            self.pending.get(&it.domain).is_some_and(|end| *end == it || it.sequence < end.sequence)
        };
        let is_ahead = |it: &DomainGtid| {
            earlier.get(it.domain).is_none_or(|earlier| earlier.sequence < it.sequence)
        };
        earlier.iter().all(is_done) && self.begun.iter().chain(&last).all(is_ahead)
    }

    pub fn start_after(&mut self, earlier: DomainPosition) {
        self.pending.retain(|&domain, end| earlier.get(domain) != Some(*end));
        self.before = earlier;
    }

    pub fn is_finished(&self) -> bool {
        self.pending.is_empty() && self.begun.is_empty()
    }

    /// Takes the binlog's next transaction.
    pub fn read(
        &mut self,
        gtid: DomainGtid,
        seconds: u32,
        place: LogPosition,
    ) -> Result<(), Absence> {
        let end = self.pending.get(&gtid.domain).copied();
        if let Some(end) = end.filter(|it| it.sequence < gtid.sequence)
            && self.before.get(gtid.domain).is_none()
        {
            // The server's log of this domain begins after the position, so it must begin right there.
            (gtid.sequence - end.sequence == 1).then_some(()).ok_or(Absence::Purged)?;
            self.pending.remove(&gtid.domain);
        } else if end == Some(gtid) {
            self.pending.remove(&gtid.domain);
        }
        if let Some((_, expected)) = self.wanted.last.filter(|(last, _)| *last == gtid) {
            (seconds == expected).then_some(()).ok_or(Absence::Replaced(gtid))?;
            self.found.is_proved = true;
        }
        let is_begun = self.begun.extract_if(.., |it| *it == gtid).count() > 0;
        self.found.begun.extend(is_begun.then_some((gtid, place)));
        let is_done =
            !is_begun && end.is_some_and(|end| end == gtid || gtid.sequence < end.sequence);
        match is_done {
            true => _ = self.run_start.get_or_insert(Cut::before(place)),
            false => self.end_run(place),
        }
        self.before.set(gtid);
        Ok(())
    }

    fn end_run(&mut self, end: LogPosition) {
        self.runs.extend(self.run_start.take().map(|start| start..Cut::before(end)));
    }

    /// `end` is where the transaction after the last one that was read starts, or the binlog's end.
    pub fn finish(mut self, end: LogPosition) -> Result<Found, Absence> {
        if let Some(gtid) = self.pending.values().chain(&self.begun).next() {
            return Err(Absence::Replaced(*gtid));
        }
        self.end_run(end);
        Ok(Found { done: TransactionSet::from_stretches(GtidSet::new(), self.runs), ..self.found })
    }
}

impl Found {
    pub fn id_of(&self, gtid: DomainGtid) -> Option<TransactionId> {
        let found = self.begun.iter().find(|(begun, _)| *begun == gtid);
        found.map(|&(_, place)| TransactionId::Anonymous(place))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const SECONDS: u32 = 7;

    /// The transactions of `log` that are done, for a search from its start.
    fn done_of(wanted: &Domains, log: &str, applied: &str) -> Result<String, Absence> {
        let log =
            Vec::from_iter(log.split_whitespace().map(|it| it.parse::<DomainGtid>().unwrap()));
        let place = |index: usize| LogPosition::new("b.000001", 100 * (index as u64 + 1));
        let mut server = ServerDomains { applied: applied.parse().unwrap(), ..Default::default() };
        log.iter().for_each(|gtid| server.logged.set(*gtid));
        let (mut search, mut next) = (DomainSearch::new(wanted, [], &server)?, 0);
        while !search.is_finished() && next < log.len() {
            search.read(log[next], SECONDS, place(next))?;
            next += 1;
        }
        let done = search.finish(place(next))?.done;
        let is_done =
            |(index, _): &(usize, _)| done.contains(&TransactionId::Anonymous(place(*index)));
        Ok(Vec::from_iter(log.iter().enumerate().filter(is_done).map(|it| it.1.to_string()))
            .join(" "))
    }

    fn after(passed: &str) -> Domains {
        Domains::after(passed.parse().unwrap())
    }

    #[test]
    fn only_what_precedes_the_position_in_its_own_domain_is_done() {
        let gtid = |text: &str| text.parse::<DomainGtid>().unwrap();
        for (passed, log, applied, expected) in [
            ("0-1-2", "0-1-1 0-1-2 0-2-3", "", Ok("0-1-1 0-1-2")),
            ("0-1-1,1-1-2", "0-1-1 0-1-2 1-1-1 9-2-1 1-1-2 1-1-3", "", Ok("0-1-1 1-1-1 1-1-2")),
            ("0-1-2", "0-1-1 0-2-2 0-1-2", "", Ok("0-1-1 0-1-2")),
            ("0-1-5", "0-1-6", "", Ok("")),
            ("0-1-5", "", "0-1-5", Ok("")),
            ("0-1-5", "0-1-7", "", Err(Absence::Purged)),
            ("0-1-5", "", "0-1-6", Err(Absence::Purged)),
            ("0-1-5", "0-1-4", "", Err(Absence::NotExecuted(gtid("0-1-5")))),
            ("0-1-1,1-1-1", "0-1-1", "", Err(Absence::NotExecuted(gtid("1-1-1")))),
            ("0-1-2", "0-1-1 0-2-2 0-2-3", "", Err(Absence::Replaced(gtid("0-1-2")))),
        ] {
            assert_eq!(
                done_of(&after(passed), log, applied),
                expected.map(String::from),
                "{passed} in {log}"
            );
        }
    }

    #[test]
    fn a_prepared_transaction_is_not_done_and_a_reused_gtid_is_noticed() {
        let (second, third) = ("0-1-2".parse().unwrap(), "0-1-3".parse().unwrap());
        let mut wanted =
            Domains { prepared: vec![second], last: Some((third, SECONDS)), ..after("0-1-3") };
        assert_eq!(done_of(&wanted, "0-1-1 0-1-2 0-1-3", ""), Ok("0-1-1 0-1-3".into()));
        wanted.last = Some((third, SECONDS + 1));
        assert_eq!(done_of(&wanted, "0-1-1 0-1-2 0-1-3", ""), Err(Absence::Replaced(third)));
    }

    #[test]
    fn the_search_starts_in_a_file_before_everything_that_is_not_done() {
        let wanted = Domains { prepared: vec!["1-1-4".parse().unwrap()], ..after("0-1-5,1-1-9") };
        let server = ServerDomains { logged: "0-1-9,1-1-9".parse().unwrap(), ..Default::default() };
        let search = DomainSearch::new(&wanted, [], &server).unwrap();
        for (earlier, expected) in [
            ("", true),
            ("0-1-5,1-1-3", true),
            ("0-1-6", false),
            ("0-2-5", false),
            ("1-1-4", false),
            ("2-1-1", false),
        ] {
            assert_eq!(
                search.can_start_after(&earlier.parse().unwrap(), false),
                expected,
                "{earlier}"
            );
        }
    }
}
