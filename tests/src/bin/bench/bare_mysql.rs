//! What MySQL itself allows: a client that receives packets, and parses none.

use std::io::{BufReader, Read, Write};
use std::net::TcpStream;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use rowcast_tests::servers::Mysql;

const END: u8 = 0xfe;

/// How long it takes to receive the binlog from there to its end.
pub fn dump(mysql: &Mysql, file: &str, position: u64) -> Result<Duration> {
    let position = u32::try_from(position).context("a dump by file cannot start past 4 GiB")?;
    let mut client = Client::connect(mysql)?;
    client.send(
        0,
        &[b"\x03SET @source_binlog_checksum = 'NONE', @master_binlog_checksum = 'NONE'"],
    )?;
    client.receive()?;
    let start = Instant::now();
    // COM_BINLOG_DUMP, which with this flag ends at the end of the log.
    let (flags, server_id) = ([1, 0], 77u32.to_le_bytes());
    client.send(0, &[&[0x12], &position.to_le_bytes(), &flags, &server_id, file.as_bytes()])?;
    client.skip_to_end()?;
    Ok(start.elapsed())
}

/// How long it takes to receive a whole table over one connection, in the binary protocol.
pub fn select(mysql: &Mysql, table: &str) -> Result<Duration> {
    let mut client = Client::connect(mysql)?;
    client.send(0, &[b"\x16SELECT * FROM ", table.as_bytes()])?;
    client.receive()?;
    let statement = client.packet.get(1..5).context("a short answer")?.to_vec();
    client.skip_to_end()?;
    let start = Instant::now();
    // COM_STMT_EXECUTE, whose answer is the columns and then the rows.
    client.send(0, &[&[0x17], &statement, &[0, 1, 0, 0, 0]])?;
    client.skip_to_end()?;
    client.skip_to_end()?;
    Ok(start.elapsed())
}

struct Client {
    socket: BufReader<TcpStream>,
    packet: Vec<u8>,
}

impl Client {
    /// Logs in as root, by protocol 4.1 with a plug-in and an empty password.
    fn connect(mysql: &Mysql) -> Result<Self> {
        let socket = TcpStream::connect(("127.0.0.1", mysql.port))?;
        let mut client =
            Self { socket: BufReader::with_capacity(512 << 10, socket), packet: vec![] };
        client.receive()?;
        let (capabilities, limit_and_charset) = (0x8_8201u32.to_le_bytes(), [0, 0, 0, 64, 45]);
        let account = b"root\0\0caching_sha2_password\0";
        client.send(1, &[&capabilities, &limit_and_charset, &[0; 23], account])?;
        client.receive()?;
        Ok(client)
    }

    fn send(&mut self, sequence: u32, parts: &[&[u8]]) -> Result<()> {
        let message = parts.concat();
        let head = (message.len() as u32 | sequence << 24).to_le_bytes();
        Ok(self.socket.get_mut().write_all(&[&head, &message[..]].concat())?)
    }

    /// Returns the packet's first byte.
    fn receive(&mut self) -> Result<u8> {
        let mut head = [0; 4];
        self.socket.read_exact(&mut head)?;
        self.packet.resize(u32::from_le_bytes(head) as usize & 0xff_ffff, 0);
        self.socket.read_exact(&mut self.packet)?;
        let first = self.packet.first().copied().context("an empty packet")?;
        ensure!(first != 0xff, "MySQL: {}", String::from_utf8_lossy(&self.packet));
        Ok(first)
    }

    fn skip_to_end(&mut self) -> Result<()> {
        while self.receive()? != END {}
        Ok(())
    }
}
