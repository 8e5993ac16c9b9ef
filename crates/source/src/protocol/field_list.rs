//! `COM_FIELD_LIST`, which the `mysql` client uses to complete names.

use rowcast_casting::TableName;

use super::connection::column;
use super::handshake;
use crate::endpoint::Endpoint;
use crate::error::WireError;

/// The names of all the table's columns, in order. The catalogue cannot give them to an account
/// with grants on single columns: it lists only the granted ones.
pub(crate) fn column_names(
    endpoint: &Endpoint,
    name: &TableName,
) -> Result<Vec<String>, WireError> {
    const COM_QUIT: u8 = 1;
    const COM_INIT_DB: u8 = 2;
    const COM_FIELD_LIST: u8 = 4;
    const END: u8 = 0xfe;
    let (mut packets, _) = handshake::connect(endpoint)?;
    packets.execute("SET NAMES utf8mb4")?;
    packets.command(&[&[COM_INIT_DB], name.database.as_bytes()].concat())?;
    packets.reply()?;
    packets.command(&[&[COM_FIELD_LIST], name.table.as_bytes(), &[0]].concat())?;
    let mut names = Vec::new();
    loop {
        let definition = packets.reply()?;
        if definition.first() == Some(&END) {
            break;
        }
        names.push(column(&definition)?.name_str().into_owned());
    }
    // A functional index has a column of its own, and so has MariaDB's hash. `SELECT` shows neither.
    names.retain(|name| !name.starts_with("!hidden!") && !name.starts_with("DB_ROW_HASH_"));
    packets.command(&[COM_QUIT]).map(|()| names)
}
