//! What the servers themselves allow: a producer that only sends, and a replica that only reads.

use std::io::{BufReader, Read, Write};
use std::net::TcpStream;
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use rdkafka::Message;
use rdkafka::producer::{BaseProducer, BaseRecord, Producer};
use rowcast_tests::names::unique_name;
use rowcast_tests::servers::Servers;
use rowcast_tests::topics::Topics;
use rowcast_tests::wait::TIMEOUT;

pub const PRODUCER: &str = "bare producer";
pub const DUMP: &str = "bare dump";

const RECORDS_PER_TRANSACTION: usize = 100_000;

/// Sends `rows` records like the first of the topic `model`, from memory, and returns the rate.
pub fn produce(servers: &Servers, model: &str, rows: u64) -> Result<f64> {
    let (topics, topic, mut records) =
        (Topics::new(&servers.kafka), unique_name("bare"), Vec::new());
    topics.scan(model, |message| {
        let record =
            || [message.key(), message.payload()].map(|part| part.unwrap_or_default().to_vec());
        records.extend((records.len() < RECORDS_PER_TRANSACTION).then(record));
    });
    topics.create(&topic, 1, &[]);
    let producer: BaseProducer = (servers.kafka.client())
        .set("transactional.id", &topic)
        .set("batch.size", "1000000")
        .set("linger.ms", "5")
        .set("socket.nagle.disable", "true")
        .set("delivery.report.only.error", "true")
        .set("queue.buffering.max.messages", "0")
        .create()?;
    producer.init_transactions(TIMEOUT)?;
    let transact = |records: &[[Vec<u8>; 2]]| -> Result<()> {
        producer.begin_transaction()?;
        for [key, value] in records {
            producer
                .send(BaseRecord::to(&topic).key(key).payload(value))
                .map_err(|(error, _)| error)?;
        }
        // The crate's own flush waits in steps of 100 ms.
        while producer.in_flight_count() > 0 {
            producer.poll(Duration::ZERO);
            thread::sleep(Duration::from_micros(200));
        }
        Ok(producer.commit_transaction(TIMEOUT)?)
    };
    transact(&records[..1])?;
    let (start, rounds) = (Instant::now(), (rows as usize).div_ceil(records.len()));
    (0..rounds).try_for_each(|_| transact(&records))?;
    let rate = (rounds * records.len()) as f64 / start.elapsed().as_secs_f64();
    topics.delete(&topic);
    Ok(rate)
}

/// How long it takes to receive the binlog from there to its end, as root, with no event parsed.
pub fn dump(servers: &Servers, file: &str, position: u64) -> Result<Duration> {
    let position = u32::try_from(position).context("a dump by file cannot start past 4 GiB")?;
    let mut socket = TcpStream::connect(("127.0.0.1", servers.mysql.port))?;
    let (mut reader, mut packet) =
        (BufReader::with_capacity(512 << 10, socket.try_clone()?), Vec::new());
    let mut receive = || -> Result<u8> {
        let mut head = [0; 4];
        reader.read_exact(&mut head)?;
        packet.resize(u32::from_le_bytes(head) as usize & 0xff_ffff, 0);
        reader.read_exact(&mut packet)?;
        ensure!(packet.first() != Some(&0xff), "MySQL: {}", String::from_utf8_lossy(&packet));
        packet.first().copied().context("an empty packet")
    };
    let mut send = |sequence: u32, parts: &[&[u8]]| {
        let message = parts.concat();
        socket.write_all(
            &[&(message.len() as u32 | sequence << 24).to_le_bytes(), &message[..]].concat(),
        )
    };
    receive()?;
    // Protocol 4.1 with a plug-in, and an empty password.
    send(
        1,
        &[
            &0x8_8201u32.to_le_bytes(),
            &[0, 0, 0, 64, 45],
            &[0; 23],
            b"root\0\0caching_sha2_password\0",
        ],
    )?;
    receive()?;
    send(0, &[b"\x03SET @source_binlog_checksum = 'NONE', @master_binlog_checksum = 'NONE'"])?;
    receive()?;
    let start = Instant::now();
    // COM_BINLOG_DUMP, which with this flag ends at the end of the log.
    send(0, &[&[0x12], &position.to_le_bytes(), &[1, 0], &77u32.to_le_bytes(), file.as_bytes()])?;
    while receive()? == 0 {}
    Ok(start.elapsed())
}
