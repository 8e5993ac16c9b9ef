//! Reads the offsets topic's JSON by its documented names, with none of the engine's types.

use std::collections::{BTreeMap, BTreeSet};

use rowcast_decoder::LogPosition;
use serde_json::Value as Json;

use crate::broker::Record;
use crate::mysql::server::Server;

/// What the committed records of the offsets topic add up to.
#[derive(Default)]
pub struct Stored {
    pub checkpoint: Option<Checkpoint>,
    pub holds: BTreeMap<String, Hold>,
    /// The tables that have a stored definition.
    pub defined: BTreeSet<String>,
    /// Those among them whose definitions the latest Kafka transaction has left as they were.
    pub settled_definitions: BTreeSet<String>,
    tables: BTreeMap<String, TableStatus>,
    /// For each table, all that has held at any point of the latest Kafka transaction.
    recent: BTreeMap<String, TableStatus>,
}

#[derive(Clone)]
pub struct Checkpoint {
    /// The numbers of the transactions that it has behind it.
    pub done: BTreeSet<usize>,
    /// For each transaction that is committed in part, how many changes of each table are done.
    pub splits: BTreeMap<usize, BTreeMap<String, usize>>,
    pub next_signal: i64,
    pub next_debezium_signal: i64,
    /// Whether it goes by places in the binlog.
    pub has_places: bool,
    owes_cascades: bool,
}

#[derive(Clone)]
pub struct Hold {
    pub code: String,
    /// The table's own checkpoint. `None` if only its snapshot or resync is held.
    pub checkpoint: Option<Checkpoint>,
    pub is_given_up: bool,
}

#[derive(Clone, Copy, Default)]
pub struct TableStatus {
    pub is_flagged: bool,
    /// Whether the resync under way began after the flag was last raised.
    pub is_served: bool,
    /// Whether the flag has an obstacle.
    pub is_blocked: bool,
    pub is_dropped: bool,
    pub is_published: bool,
    pub work: Option<Work>,
    /// Whether the work publishes every row that it reads, and compares none.
    pub has_snapshot: bool,
    /// Whether a person has asked for the work, with no filter.
    pub requests_every_row: bool,
    pub declines_rows: bool,
    pub keeps_rows: bool,
    pub has_resynced: bool,
    /// Whether the last resync read rows and repaired none.
    pub found_nothing: bool,
}

/// Why a table is read: for a snapshot, or for a resync with this cause.
#[derive(Clone, Copy, PartialEq)]
pub enum Work {
    Snapshot,
    Audit,
    Flag,
    Request,
}

impl Work {
    pub fn is_automatic(self) -> bool {
        matches!(self, Self::Audit | Self::Flag)
    }
}

impl TableStatus {
    pub fn is_resyncing(self) -> bool {
        self.work.is_some() && !self.has_snapshot
    }

    fn parse(state: &Json) -> Self {
        let (copy, repair, last) =
            (&state["copy"], &state["repair"], &state["repair"]["last_resync"]);
        let work = match copy["cause"].as_str() {
            None => Work::Snapshot,
            Some("audit") => Work::Audit,
            Some("flag") => Work::Flag,
            Some(_) => Work::Request,
        };
        let is_flagged = !state["needs_resync"].is_null() && state["dropped"] != true;
        Self {
            is_flagged,
            is_served: state["flag"]["served"] == true,
            is_blocked: is_flagged && !state["flag"]["obstacle"].is_null(),
            is_dropped: state["dropped"] == true,
            is_published: state["published"] == true,
            work: copy.is_object().then_some(work),
            has_snapshot: copy["resync"] == false,
            requests_every_row: copy["requested"] == true && copy["filter"].is_null(),
            declines_rows: repair["declines_rows"] == true,
            keeps_rows: repair["keeps_rows"] == true,
            has_resynced: last.is_object(),
            found_nothing: last["rows"] != 0
                && ["missing", "different", "extra"].iter().all(|it| last[it] == 0),
        }
    }
}

/// The table and its status, if a record of the offsets topic is a table's state.
pub type TableRecord = Option<(String, TableStatus)>;

impl Stored {
    /// Takes the state records of one committed Kafka transaction, and returns what each says of a
    /// table. `None` if one cannot be read.
    pub fn apply<'a>(
        &mut self,
        records: impl Iterator<Item = &'a Record>,
        server: &Server,
    ) -> Option<Vec<TableRecord>> {
        self.recent.clone_from(&self.tables);
        self.settled_definitions.clone_from(&self.defined);
        records.map(|record| self.apply_record(record, server)).collect()
    }

    fn apply_record(&mut self, record: &Record, server: &Server) -> Option<TableRecord> {
        let key = str::from_utf8(record.key.as_ref()?).ok()?;
        let value = || match &record.value {
            Some(bytes) => serde_json::from_slice::<Json>(bytes).ok(),
            None => Some(Json::Null),
        };
        if key == "checkpoint" {
            self.checkpoint = Some(Checkpoint::parse(&value()?, server)?);
        } else if let Some(name) = key.strip_prefix("hold:") {
            let [_, table]: [String; 2] = serde_json::from_str(name).ok()?;
            match value()? {
                Json::Null => self.holds.remove(&table),
                hold => self.holds.insert(table, Hold::parse(&hold, server)?),
            };
        } else if let Some(name) = key.strip_prefix("definition:") {
            let [_, table]: [String; 2] = serde_json::from_str(name).ok()?;
            self.settled_definitions.remove(&table);
            match record.value {
                Some(_) => self.defined.insert(table),
                None => self.defined.remove(&table),
            };
        }
        let Some(name) = key.strip_prefix("table:") else { return Some(None) };
        let [_, table]: [String; 2] = serde_json::from_str(name).ok()?;
        let status = TableStatus::parse(&value()?);
        let recent = self.recent.entry(table.clone()).or_default();
        recent.is_flagged |= status.is_flagged;
        recent.has_snapshot |= status.has_snapshot;
        recent.work = recent.work.or(status.work);
        recent.declines_rows |= status.declines_rows;
        recent.keeps_rows |= status.keeps_rows;
        self.tables.insert(table.clone(), status);
        Some(Some((table, status)))
    }

    /// The checkpoint of each table whose changes are held.
    pub fn own_checkpoints(&self) -> BTreeMap<String, Checkpoint> {
        let own = |(table, hold): (&String, &Hold)| Some((table.clone(), hold.checkpoint.clone()?));
        self.holds.iter().filter_map(own).collect()
    }

    pub fn status(&self, table: &str) -> TableStatus {
        self.tables.get(table).copied().unwrap_or_default()
    }

    /// The table's status before the latest Kafka transaction, with any flag, snapshot or limit to
    /// its resyncs that it had during or after that transaction.
    pub fn recent_status(&self, table: &str) -> TableStatus {
        self.recent.get(table).copied().unwrap_or_default()
    }

    pub fn owes_cascades(&self) -> bool {
        self.checkpoint.as_ref().is_some_and(|checkpoint| checkpoint.owes_cascades)
    }

    pub fn has_snapshots(&self) -> bool {
        self.tables.values().any(|status| status.has_snapshot)
    }

    pub fn has_resyncs(&self) -> bool {
        self.tables.values().any(|status| status.is_resyncing())
    }
}

impl Hold {
    fn parse(json: &Json, server: &Server) -> Option<Self> {
        let checkpoint = match &json["checkpoint"] {
            Json::Null => None,
            checkpoint => Some(Checkpoint::parse(checkpoint, server)?),
        };
        let code = json["halt"]["code"].as_str()?.into();
        Some(Self { code, checkpoint, is_given_up: json["is_given_up"] == true })
    }
}

impl Checkpoint {
    /// How many of a split transaction's changes to the table are done.
    pub fn changes_done(&self, transaction: usize, table: &str) -> usize {
        self.splits.get(&transaction).and_then(|counts| counts.get(table)).copied().unwrap_or(0)
    }

    fn parse(json: &Json, server: &Server) -> Option<Self> {
        let mut done = BTreeSet::new();
        for range in json["gtid_set"].as_str()?.split(':').skip(1) {
            let (first, last) = range.split_once('-').unwrap_or((range, range));
            done.extend(first.parse::<usize>().ok()?..=last.parse().ok()?);
        }
        let cut = |cut: &Json| {
            let text = cut.as_str()?;
            Some((text.trim_end_matches('+').parse::<LogPosition>().ok()?, text.ends_with('+')))
        };
        let places = json["places"].as_array().into_iter().flatten();
        let places =
            places.map(|it| Some(cut(&it[0])?..cut(&it[1])?)).collect::<Option<Vec<_>>>()?;
        // A checkpoint with no places has every transaction behind it that has no GTID.
        for (number, transaction) in server.transactions.iter().enumerate() {
            if !transaction.has_gtid
                && (places.is_empty()
                    || places.iter().any(|it| it.contains(&(transaction.start, false))))
            {
                done.insert(number);
            }
        }
        let mut splits = BTreeMap::new();
        for split in json["splits"].as_array().into_iter().flatten() {
            let count = |it: &Json| Some((it[1].as_str()?.to_owned(), it[2].as_u64()? as usize));
            let counts = split["changes"].as_array()?.iter().map(count).collect::<Option<_>>()?;
            splits.insert(server.number_of(&split["gtid"].as_str()?.parse().ok()?), counts);
        }
        let next_signal = json["next_signal"].as_i64()?;
        let next_debezium_signal = json["next_topic_signal"][1].as_i64().unwrap_or(0);
        let owes_cascades = json["cascades"].as_array().is_some_and(|it| !it.is_empty());
        Some(Self {
            done,
            splits,
            next_signal,
            next_debezium_signal,
            has_places: !places.is_empty(),
            owes_cascades,
        })
    }
}
