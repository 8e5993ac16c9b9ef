//! Describes the tables of table maps that leave something out, and asks the server what that takes.

use std::collections::BTreeMap;

use rowcast_casting::{
    ColumnMeta, Described, LabelIndex, Table, TableDefinition, TableName, Undescribed,
};

use super::choice::{Unknown, choose};
use super::look_ahead::LookAhead;
use super::store::DefinitionStore;
use super::unsupported::Unsupported;
use crate::catalogue;
use crate::failure::Failure;
use crate::halt::{Code, Halt};
use crate::io::{Connection, Io};
use crate::mysql::{LabelRequest, Listed, LogPosition, ServerState, SourceError, TransactionSet};
use crate::request::MysqlRequest;
use crate::settings::EngineSettings;

/// How often the catalogue is read, if DDL on the table keeps coming at the same time.
const ATTEMPTS: usize = 10;

pub struct Resolver<'a> {
    mysql: &'a Connection,
    server: ServerState,
    ahead: LookAhead<'a>,
    checked: BTreeMap<TableName, Checked>,
    /// The sequences that have been met, each with the id of its last table map.
    sequences: BTreeMap<TableName, u64>,
}

/// The table maps for which a stored definition has been compared with the catalogue. A new table
/// id with no DDL before it may mean DDL that was not logged.
struct Checked {
    table_id: u64,
    /// The catalogue was read after every map before this place, whatever its id.
    until: LogPosition,
}

/// What the catalogue shows, at a moment when the look-ahead has all the DDL that led there.
struct Present {
    listed: Listed,
    label: Option<Vec<u8>>,
    read_after: LogPosition,
}

impl Unknown {
    pub fn halt(self, table: &TableName) -> Failure {
        if let Self::Unsupported(unsupported) = self {
            return unsupported.halt(table).into();
        }
        let cause = format!(
            "rows of {table} were logged without column names or types, which are not certain because {self}"
        );
        Halt { table: Some(table.clone()), ..Halt::new(Code::DefinitionUnknown, cause) }.into()
    }

    /// For a handler's answer, in which `None` passes over the rows.
    pub fn halt_unless_sequence(self, table: &TableName) -> Result<Option<Described>, Failure> {
        if self == Self::Sequence { Ok(None) } else { Err(self.halt(table)) }
    }
}

impl<'a> Resolver<'a> {
    pub fn new(
        io: &'a Io,
        settings: &'a EngineSettings,
        mysql: &'a Connection,
        server: &ServerState,
    ) -> Self {
        Self {
            mysql,
            server: server.clone(),
            ahead: LookAhead::new(io, settings),
            checked: BTreeMap::new(),
            sequences: BTreeMap::new(),
        }
    }

    /// Closes the second dump. Call it whenever no table is about to be described.
    pub fn rest(&mut self) {
        self.ahead.rest();
    }

    /// The table, if that takes no request. `place` is that of its rows.
    pub fn describe_as_before(
        &self,
        unnamed: Undescribed<'_>,
        place: LogPosition,
        store: &DefinitionStore,
        is_read: impl Fn(&Table, usize) -> bool,
    ) -> Option<Described> {
        let checked = self.checked.get(&unnamed.table.name).filter(|_| unnamed.label.is_none())?;
        let is_checked = checked.table_id == unnamed.table_id || place < checked.until;
        let known = store.get(&unnamed.table.name).filter(|it| is_checked && !it.is_derived)?;
        let described = known.definition.describe_columns(unnamed.table, &is_read)?;
        self.unsupported(known.definition, &described.table, is_read).is_none().then_some(described)
    }

    fn unsupported(
        &self,
        definition: &TableDefinition,
        table: &Table,
        is_read: impl Fn(&Table, usize) -> bool,
    ) -> Option<Unsupported> {
        let is_read_virtual = |index| definition.is_virtual(index) && is_read(table, index);
        Unsupported::of_virtual_columns(self.server.kind, table, is_read_virtual).next()
    }

    /// Whether the table is known to be a sequence, with no request.
    pub fn is_known_sequence(&self, unnamed: Undescribed<'_>) -> bool {
        self.sequences.get(&unnamed.table.name) == Some(&unnamed.table_id)
    }

    /// Only the catalogue tells a sequence from a table with the same columns. If it has neither now, a
    /// table would have left its definition behind.
    async fn is_sequence(
        &mut self,
        unnamed @ Undescribed { table, table_id, .. }: Undescribed<'_>,
        store: &DefinitionStore,
    ) -> Result<bool, SourceError> {
        if !table.is_shaped_like_sequence() {
            return Ok(false);
        } else if self.is_known_sequence(unnamed) {
            return Ok(true);
        }
        let ask = |reply| MysqlRequest::IsView(table.name.clone(), reply);
        let is_sequence =
            self.mysql.ask_or_reconnect(ask).await?.unwrap_or(store.get(&table.name).is_none());
        self.sequences.extend(is_sequence.then(|| (table.name.clone(), table_id)));
        Ok(is_sequence)
    }

    /// Describes the table of the rows at `place`, and stores its definition. Only the columns that
    /// are read need their labels.
    pub async fn describe(
        &mut self,
        unnamed: Undescribed<'_>,
        place: LogPosition,
        store: &mut DefinitionStore,
        is_read: impl Fn(&Table, usize) -> bool,
    ) -> Result<Result<Described, Unknown>, Failure> {
        if let Some(described) = self.describe_as_before(unnamed, place, store, &is_read) {
            return Ok(Ok(described));
        } else if self.is_sequence(unnamed, store).await? {
            return Ok(Err(Unknown::Sequence));
        }
        Ok(match self.find_definition(unnamed, place, store, &is_read).await? {
            Ok(described) => {
                let known = store.get(&unnamed.table.name);
                let unsupported =
                    known.and_then(|it| self.unsupported(it.definition, &described.table, is_read));
                unsupported.map_or(Ok(described), |it| Err(Unknown::Unsupported(it)))
            }
            Err(unknown) => unnamed.table.without_definition().map(Described::from).ok_or(unknown),
        })
    }

    async fn find_definition(
        &mut self,
        unnamed: Undescribed<'_>,
        place: LogPosition,
        store: &mut DefinitionStore,
        is_read: impl Fn(&Table, usize) -> bool,
    ) -> Result<Result<Described, Unknown>, Failure> {
        let (name, table_id, flavor) =
            (&unnamed.table.name, unnamed.table_id, self.server.kind.flavor);
        let describe =
            |definition: &TableDefinition| definition.describe_columns(unnamed.table, &is_read);
        self.ahead.pass(place);
        // With no DDL since a definition was confirmed, it is enough that the catalogue still shows it.
        if let Some(known) = store.get(name).filter(|it| !it.is_derived && unnamed.label.is_none())
            && let Some(described) = describe(known.definition)
        {
            let until = self.mysql.ask_or_reconnect(MysqlRequest::LogEnd).await?;
            if matches!(self.listed(name).await?, Listed::Table(it) if it.agrees_with(known.definition, flavor))
            {
                self.checked.insert(name.clone(), Checked { table_id, until });
                return Ok(Ok(described));
            }
        }
        let label = unnamed.label.and_then(|label| {
            let described = describe(store.get(name)?.definition)?;
            Some((described.table.columns.into_iter().nth(label.column)?, label))
        });
        let wanted = label.as_ref().map(|(column, LabelIndex { label, .. })| LabelRequest {
            table: name.clone(),
            column: column.name.clone(),
            is_set: matches!(column.meta, ColumnMeta::Set { .. }),
            label: *label,
        });
        let Some(present) = self.read_present(name, wanted, store).await? else {
            return Ok(Err(Unknown::TooMuchDdl));
        };
        let (lineage, _) = self.ahead.lineage(&store.key(name));
        let fits = |it: &TableDefinition| it.is_system_versioned() || describe(it).is_some();
        let mut definition = match choose(store.get(name), &lineage, &present.listed, flavor, fits)
        {
            Ok(it) if it.is_system_versioned() => {
                return Ok(Err(Unknown::Unsupported(Unsupported::SystemVersioned)));
            }
            Ok(definition) => definition,
            Err(unknown) => return Ok(Err(unknown)),
        };
        if let Some(((_, index), bytes)) = label.zip(present.label) {
            definition.prove_label(index, bytes);
        }
        let is_proved =
            |it: &Described| unnamed.label.is_none_or(|label| !it.unproved.contains(&label));
        let described = describe(&definition).filter(is_proved).ok_or(Unknown::Label);
        store.set(name, Some(definition));
        self.checked.insert(name.clone(), Checked { table_id, until: present.read_after });
        Ok(described)
    }

    /// Where the table's definition may be certain again, after [`describe`](Self::describe) has
    /// found it unknown.
    pub fn next_chance(&self, name: &TableName, store: &DefinitionStore) -> LogPosition {
        self.ahead.lineage(&store.key(name)).1.map_or(self.ahead.end(), |[first, _]| first.place)
    }

    /// The definitions that these tables had right after `done`, as far as they can be worked out.
    pub async fn definitions_after(
        &mut self,
        done: &TransactionSet,
        names: impl IntoIterator<Item = &TableName>,
    ) -> Result<DefinitionStore, Failure> {
        let mut store = DefinitionStore::empty(self.server.folds_names);
        self.ahead.start_after(&self.server, done).await?;
        for name in names {
            let Some(Present { listed, .. }) = self.read_present(name, None, &store).await? else {
                break;
            };
            let (lineage, _) = self.ahead.lineage(&store.key(name));
            store
                .set(name, choose(None, &lineage, &listed, self.server.kind.flavor, |_| true).ok());
        }
        Ok(store)
    }

    /// The catalogue and the binlog cannot be read at one instant. So the catalogue is read between
    /// two looks ahead, of which the second must find nothing new for the table.
    async fn read_present(
        &mut self,
        name: &TableName,
        label: Option<LabelRequest>,
        store: &DefinitionStore,
    ) -> Result<Option<Present>, Failure> {
        let (key, mut read) = (store.key(name), None);
        for _ in 0..ATTEMPTS {
            let end = self.mysql.ask_or_reconnect(MysqlRequest::LogEnd).await?;
            self.mysql
                .ask(|reply| MysqlRequest::CheckIdentity(self.server.uuid.clone(), reply))
                .await?;
            if !self.ahead.extend(end, &self.server, store).await? {
                return Ok(None);
            }
            let (lineage, ends) = self.ahead.lineage(&key);
            let last = ends.map(|[_, last]| last);
            let is_current = |it: &Present| last.is_none_or(|last| last.place < it.read_after);
            if let Some(present) = read.take().filter(is_current) {
                return Ok(Some(present));
            }
            let Some(table) = &lineage.name else {
                return Ok(Some(Present { listed: Listed::Absent, label: None, read_after: end }));
            };
            // The server sends DDL to its replicas before its catalogue shows the effect.
            if let Some(transaction) = last.and_then(|it| it.transaction) {
                catalogue::await_visible(self.mysql, &TransactionSet::from_iter([transaction]))
                    .await?;
            }
            let request = label.clone().and_then(|it| {
                Some(LabelRequest {
                    table: table.clone(),
                    column: lineage.last_name_of(&it.column)?,
                    ..it
                })
            });
            let label = match request {
                Some(request) => {
                    self.mysql.ask(|reply| MysqlRequest::Label(request, reply)).await?
                }
                None => None,
            };
            read = Some(Present { listed: self.listed(table).await?, label, read_after: end });
        }
        Err(Failure::Transient(format!("{name} kept changing while its definition was read")))
    }

    async fn listed(&self, name: &TableName) -> Result<Listed, SourceError> {
        let listed = self.mysql.ask(|reply| MysqlRequest::Definitions(vec![name.clone()], reply));
        listed.await?.pop().ok_or_else(SourceError::unexpected_reply)
    }
}
