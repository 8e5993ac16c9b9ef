//! A primary and its replica behind one address, or a stock server alone.

use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, RwLock};

use anyhow::{Result, ensure};
use rowcast_tests::relay::Relay;
use rowcast_tests::servers::mysql::SURVIVES_KILL;
use rowcast_tests::servers::{Mysql, Version};

/// With no GTIDs there is no failover, so a stock server has no replica.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Setup {
    Prepared,
    Stock,
}

impl Setup {
    pub const ALL: [Self; 2] = [Self::Prepared, Self::Stock];

    pub fn name(self) -> &'static str {
        if self == Self::Stock { "stock" } else { "prepared" }
    }
}

/// Two servers that can change roles, and the relay that leads to one of them.
pub struct MysqlPair {
    servers: Vec<Arc<Mysql>>,
    primary: AtomicUsize,
    /// Writers share this lock, and a failover takes it alone.
    writing: RwLock<()>,
    pub address: Relay,
}

impl MysqlPair {
    pub fn start(setup: Setup) -> Result<Self> {
        let servers = match setup {
            Setup::Prepared => Vec::from(Mysql::start_pair(Version::chosen()?, &[])?),
            Setup::Stock => vec![Mysql::start_stock(&[SURVIVES_KILL])?],
        };
        Ok(Self {
            address: Relay::to(servers[0].port),
            servers: servers.into_iter().map(Arc::new).collect(),
            primary: 0.into(),
            writing: RwLock::default(),
        })
    }

    pub fn primary(&self) -> &Arc<Mysql> {
        &self.servers[self.primary.load(SeqCst)]
    }

    pub fn replica(&self) -> &Arc<Mysql> {
        &self.servers[1 - self.primary.load(SeqCst)]
    }

    /// `write` gets the primary's port.
    pub fn write(&self, write: impl FnOnce(u16)) {
        let _shared = self.writing.read().unwrap();
        write(self.primary().port);
    }

    pub fn move_address_to_replica(&self) {
        self.address.point_to(self.replica().port);
        self.address.cut();
    }

    /// Waits until the replica has caught up, calls `meanwhile`, and makes the two servers change
    /// roles.
    pub fn promote(&self, meanwhile: impl FnOnce()) -> Result<()> {
        let _alone = self.writing.write().unwrap();
        ensure!(self.replica().catches_up_with(self.primary()), "the replica has not caught up");
        meanwhile();
        self.replica().promote();
        self.primary.fetch_xor(1, SeqCst);
        self.replica().follow(self.primary());
        Ok(())
    }
}
