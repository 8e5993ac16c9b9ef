//! The settings that choose among several ways to publish a type or an event.

/// The settings that choose among a type's forms.
#[derive(Clone, Copy, Debug)]
pub struct Modes {
    pub decimal: DecimalMode,
    pub time: TimeMode,
    pub unsigned_bigint_as_long: bool,
    pub binary: BinaryMode,
    /// Whether what no setting chooses is as Debezium has it.
    pub is_debezium: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DecimalMode {
    Precise,
    Double,
    String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TimeMode {
    Avro,
    Adaptive,
    Connect,
    Microseconds,
    Nanoseconds,
    IsoString,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BinaryMode {
    Bytes,
    Base64,
    Base64UrlSafe,
    Hex,
}

/// What becomes of a date that does not exist.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum InvalidDates {
    Fail,
    Null,
    String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MetadataKind {
    Heartbeat,
    Begin,
    End,
    SchemaChange,
}
