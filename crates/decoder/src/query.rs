//! The event that holds a statement as text, and its session's settings.

use crate::reader::{Reader, identifier};
use crate::{DecodeError, Flavor};

/// A statement as the server logged it.
#[derive(Clone, Copy)]
#[non_exhaustive]
pub struct Query<'a> {
    /// The connection that ran it.
    pub thread_id: u32,
    /// The statement, in the client's charset.
    pub text: &'a [u8],
    /// The error that it ended in, or 0. A statement that failed is logged if it changed something first.
    pub error_code: u16,
    /// The kind of server that ran it.
    pub flavor: Flavor,
    database: &'a [u8],
    status: &'a [u8],
}

/// What is needed of a statement's session to read its text.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Session<'a> {
    /// The default database, or an empty string.
    pub database: &'a str,
    /// The bits of `sql_mode`.
    pub sql_mode: u64,
    /// The default collation of `character_set_client`.
    pub client_collation: Option<u16>,
    /// `collation_connection`, to whose charset the server converts the statement's literals.
    pub connection_collation: Option<u16>,
    /// `collation_server`, which is the default of a new database.
    pub server_collation: Option<u16>,
    /// The databases that the statement used, through triggers, views and functions too.
    /// `None` if the server did not list them, as when there are more than 16.
    pub updated_databases: Option<Vec<&'a str>>,
    /// Whether `explicit_defaults_for_timestamp` was logged as off.
    pub implicit_timestamp_defaults: bool,
    /// The name of `time_zone`. The server logs it only if the statement converted a time by it.
    pub time_zone: Option<&'a [u8]>,
    /// Whether the event only announces or withdraws its statement, which so has no effect here.
    /// Under `binlog_alter_two_phase`, MariaDB logs an `ALTER TABLE` at its start and at its end.
    pub is_without_effect: bool,
}

impl<'a> Query<'a> {
    #[inline]
    pub(crate) fn parse(
        mut reader: Reader<'a>,
        extra_fixed: usize,
        flavor: Flavor,
    ) -> Result<Self, DecodeError> {
        let thread_id = reader.u32()?;
        let _seconds_taken = reader.u32()?;
        let database_length = reader.u8()?;
        let error_code = reader.u16()?;
        let status_length = reader.u16()?;
        reader.take(extra_fixed)?;
        let status = reader.take(status_length.into())?;
        let database = reader.take(database_length.into())?;
        let _nul = reader.u8()?;
        Ok(Self { thread_id, text: reader.rest(), error_code, flavor, database, status })
    }

    /// Reads the status variables, which `BEGIN` and `COMMIT` can do without.
    pub fn session(&self) -> Result<Session<'a>, DecodeError> {
        const TOO_MANY_DATABASES: u8 = 254;
        const EXPLICIT_TIMESTAMP_DEFAULTS: u32 = 1 << 24;
        const START_OR_ROLLBACK_OF_ALTER: u8 = 0x02 | 0x08;
        let mut session = Session { database: identifier(self.database)?, ..Session::default() };
        let mut reader = Reader::new(self.status);
        while !reader.is_empty() {
            // The codes are `Q_*` in MySQL's statement_events.h, and from 128 in MariaDB's log_event.h.
            match reader.u8()? {
                0 if self.flavor == Flavor::MariaDb => {
                    session.implicit_timestamp_defaults =
                        reader.u32()? & EXPLICIT_TIMESTAMP_DEFAULTS == 0;
                }
                0 | 3 | 10 => drop(reader.take(4)?),
                1 => session.sql_mode = reader.u64()?,
                4 => {
                    session.client_collation = Some(reader.u16()?);
                    session.connection_collation = Some(reader.u16()?);
                    session.server_collation = Some(reader.u16()?);
                }
                5 => session.time_zone = Some(reader.prefixed(1)?),
                6 => drop(reader.prefixed(1)?),
                7 | 8 => drop(reader.take(2)?),
                9 => drop(reader.take(8)?),
                11 => drop((reader.prefixed(1)?, reader.prefixed(1)?)),
                12 => {
                    let count = reader.u8()?;
                    if count != TOO_MANY_DATABASES {
                        let names = (0..count).map(|_| identifier(reader.until_nul()?));
                        session.updated_databases = Some(names.collect::<Result<_, _>>()?);
                    }
                }
                13 | 128 => drop(reader.take(3)?),
                129 => drop(reader.take(8)?),
                130 => {
                    session.is_without_effect = reader.u8()? & START_OR_ROLLBACK_OF_ALTER != 0;
                    break;
                }
                131 => {
                    let pairs = reader.u8()?;
                    reader.take(4 * usize::from(pairs))?;
                }
                16 => session.implicit_timestamp_defaults = reader.u8()? == 0,
                // The server writes the later codes after all that we need.
                _ => break,
            }
        }
        Ok(session)
    }
}
