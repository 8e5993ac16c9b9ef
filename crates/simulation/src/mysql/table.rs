//! The model's tables and rows.

use std::collections::BTreeMap;
use std::rc::Rc;

use super::foreign_keys::ForeignKey;

pub const DATABASE: &str = "shop";
/// Every value that the settings hide starts with this.
pub const SECRET_PREFIX: &str = "SECRET-";
/// What a `VARCHAR(1000)` can hold in utf8mb4.
pub const TEXT_BYTES: u16 = 4000;

/// Every table of the database at one point of the binlog, by name.
pub type View = BTreeMap<&'static str, Rc<Table>>;

/// How a table's rows are identified, and so how a snapshot must read it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum KeyKind {
    /// `id` is the primary key, and the table is read in chunks.
    Primary,
    /// `id` is the key, but no range of its index can be read, as with a prefix key.
    Unpageable,
    /// The table has no key. The model still tells its rows apart by `id`.
    None,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ColumnKind {
    /// `BIGINT NOT NULL`.
    BigInt,
    /// `BIGINT`, for the id of a parent.
    Reference,
    /// `INT`, with `NOT NULL` unless it is nullable.
    Int { is_nullable: bool },
    /// `VARCHAR(1000)`, in utf8mb4.
    Text,
    /// The same, with values that the settings may hide.
    Secret,
    /// `DATE`.
    Date,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Column {
    pub name: String,
    pub kind: ColumnKind,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Value {
    Null,
    Number(i64),
    Text(Rc<str>),
    /// A day of January 2024. Day 0 is a date that cannot be cast.
    Day(u8),
}

/// One value for each column. The first is `id`. The second is `version`, which no other write
/// of the run has, so a record shows exactly which write it came from. DDL and cascades leave it
/// as it is.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Row(pub Vec<Value>);

#[derive(Clone, Debug)]
pub struct Table {
    /// What table maps call the table. DDL gives it a new one.
    pub map_id: u64,
    /// The name that the table was created with.
    pub first_name: &'static str,
    pub key: KeyKind,
    pub columns: Rc<Vec<Column>>,
    pub added_indexes: usize,
    pub foreign_keys: Vec<ForeignKey>,
    pub rows: BTreeMap<i64, Rc<Row>>,
}

/// An insert, an update or a delete of one row.
#[derive(Clone, Debug)]
pub struct Change {
    pub table: &'static str,
    pub before: Option<Rc<Row>>,
    pub after: Option<Rc<Row>>,
    /// What foreign keys have changed for it, in order. The binlog has none of that.
    pub cascaded: Vec<Change>,
}

impl ColumnKind {
    pub fn is_nullable(self) -> bool {
        !matches!(self, Self::BigInt | Self::Int { is_nullable: false })
    }

    /// The type as DDL and the catalogue spell it.
    pub fn definition(self) -> &'static str {
        match self {
            Self::BigInt => "bigint not null",
            Self::Reference => "bigint",
            Self::Int { is_nullable: true } => "int",
            Self::Int { is_nullable: false } => "int not null",
            Self::Text | Self::Secret => "varchar(1000)",
            Self::Date => "date",
        }
    }
}

impl Row {
    pub fn id(&self) -> i64 {
        self.number(0)
    }

    pub fn version(&self) -> i64 {
        self.number(1)
    }

    pub fn has_invalid_date(&self) -> bool {
        self.0.contains(&Value::Day(0))
    }

    fn number(&self, index: usize) -> i64 {
        match self.0[index] {
            Value::Number(number) => number,
            _ => unreachable!("a row starts with its id and its version"),
        }
    }
}

impl Table {
    /// An empty table with the columns that every table starts with.
    pub fn new(first_name: &'static str, key: KeyKind, map_id: u64) -> Self {
        let columns = [
            ("id", ColumnKind::BigInt),
            ("version", ColumnKind::BigInt),
            ("note", ColumnKind::Text),
            ("secret", ColumnKind::Secret),
            ("day", ColumnKind::Date),
        ];
        let columns = columns.map(|(name, kind)| Column { name: name.into(), kind });
        Self {
            map_id,
            first_name,
            key,
            columns: Rc::new(columns.into()),
            added_indexes: 0,
            foreign_keys: Vec::new(),
            rows: BTreeMap::new(),
        }
    }

    pub fn create_statement(&self, name: &str) -> String {
        let column = |it: &Column| format!("{} {}", it.name, it.kind.definition());
        let mut parts = Vec::from_iter(self.columns.iter().map(column));
        parts.extend((self.key != KeyKind::None).then(|| "PRIMARY KEY (id)".into()));
        format!("CREATE TABLE {name} ({})", parts.join(", "))
    }

    pub fn index_of(&self, column: &str) -> usize {
        self.columns.iter().position(|it| it.name == column).expect("the table has the column")
    }

    pub fn apply(&mut self, change: &Change) {
        if let Some(row) = &change.before {
            self.rows.remove(&row.id());
        }
        if let Some(row) = &change.after {
            self.rows.insert(row.id(), row.clone());
        }
    }
}

impl Change {
    pub fn new(table: &'static str, before: Option<Rc<Row>>, after: Option<Rc<Row>>) -> Self {
        Self { table, before, after, cascaded: Vec::new() }
    }

    pub fn rows(&self) -> impl Iterator<Item = &Rc<Row>> {
        self.before.iter().chain(&self.after)
    }
}

impl std::fmt::Display for Change {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let image = |row: &Option<Rc<Row>>| match row {
            Some(row) => format!("{}v{}", row.id(), row.version()),
            None => "none".into(),
        };
        write!(out, "{}({} -> {})", self.table, image(&self.before), image(&self.after))?;
        self.cascaded.iter().try_for_each(|change| write!(out, "+{change}"))
    }
}
