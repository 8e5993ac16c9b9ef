//! Starts MySQL, Kafka and a schema registry, and keeps them up so that test runs can reuse them.

use std::thread;

use anyhow::Result;
use rowcast_tests::secret::PASSWORD;
use rowcast_tests::servers::{Servers, Tuning, mysql};

fn main() -> Result<()> {
    let servers = Servers::start(Tuning::QuickStart)?;
    println!("# MySQL     127.0.0.1:{}", servers.mysql.port);
    println!("#           root has no password; {} has {}", mysql::USER, PASSWORD);
    println!("# Kafka     {}", servers.kafka.address());
    println!("# Registry  {}", servers.registry.url());
    println!("# Ctrl-C stops them. Until then, tests, the demo and the benchmark use them after:");
    println!("export ROWCAST_SERVERS={}", servers.ports());
    loop {
        thread::park();
    }
}
