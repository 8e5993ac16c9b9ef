//! A link with a delay, over which TCP has a real window to fill.
//!
//! The benchmark runs in a network namespace of its own. There, packets to [`FAR_HOST`] go to a TUN
//! device. Each is held for half a round trip, and is then given back with its two addresses
//! exchanged, which leaves its checksums valid. So a server on 127.0.0.1 also answers at `FAR_HOST`.

use std::os::unix::process::CommandExt;
use std::process::Command;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};
use std::{env, fs, thread};

use anyhow::{Context, Result};
use rowcast_tests::process::run;
use rowcast_tests::servers::kafka::FAR_HOST;

const IN_NAMESPACE: &str = "ROWCAST_BENCH_NAMESPACE";
const DEVICE: &str = "far";
/// That of a cloud's private network.
const MTU: usize = 9001;
/// Where an IPv4 packet has its source and its destination.
const ADDRESSES: std::ops::Range<usize> = 12..20;

static ROUND_TRIP_MICROS: AtomicU64 = AtomicU64::new(0);

/// Starts this program again in a new namespace, and opens the link there. The namespace has no
/// other network, so `install` is called before.
pub fn enter_namespace(install: impl FnOnce() -> Result<()>) -> Result<()> {
    if env::var_os(IN_NAMESPACE).is_some() {
        return open();
    }
    install()?;
    let error = Command::new("unshare")
        .args(["--map-root-user", "--net"])
        .arg(env::current_exe()?)
        .args(env::args_os().skip(1))
        .env(IN_NAMESPACE, "1")
        .exec();
    Err(error).context("the workloads with a far server need `unshare`")
}

pub fn set_round_trip(round_trip: Duration) {
    ROUND_TRIP_MICROS.store(round_trip.as_micros() as u64, Relaxed);
}

fn open() -> Result<()> {
    let (read, write) = device()?;
    for command in [
        "link set lo up".into(),
        "address del 127.0.0.1/8 dev lo".into(),
        "address add 127.0.0.1/32 dev lo".into(),
        format!("link set {DEVICE} mtu {MTU} txqueuelen 10000 up"),
        // Without an IPv4 address besides the loopback's, the C library resolves no IPv4 address.
        format!("address add 192.0.2.1/32 dev {DEVICE}"),
        format!("route add {FAR_HOST}/32 dev {DEVICE} src 127.0.0.1"),
    ] {
        run(Command::new("ip").args(command.split(' ')))?;
    }
    fs::write(format!("/proc/sys/net/ipv4/conf/{DEVICE}/route_localnet"), "1")?;

    let (sent, arriving) = mpsc::channel::<(Instant, Vec<u8>)>();
    thread::spawn(move || {
        let mut buffer = vec![0; MTU];
        while let Ok(length) = read(&mut buffer) {
            let due = Instant::now() + Duration::from_micros(ROUND_TRIP_MICROS.load(Relaxed) / 2);
            if length >= ADDRESSES.end && buffer[0] >> 4 == 4 {
                buffer[ADDRESSES].rotate_left(4);
                let _ = sent.send((due, buffer[..length].to_vec()));
            }
        }
    });
    thread::spawn(move || {
        for (due, packet) in arriving {
            thread::sleep(due.saturating_duration_since(Instant::now()));
            let _ = write(&packet);
        }
    });
    Ok(())
}

type Read = Box<dyn Fn(&mut [u8]) -> std::io::Result<usize> + Send>;
type Write = Box<dyn Fn(&[u8]) -> std::io::Result<usize> + Send>;

#[cfg(target_os = "linux")]
fn device() -> Result<(Read, Write)> {
    let reader = Arc::new(tun_tap::Iface::without_packet_info(DEVICE, tun_tap::Mode::Tun)?);
    let writer = reader.clone();
    Ok((Box::new(move |buffer| reader.recv(buffer)), Box::new(move |packet| writer.send(packet))))
}

#[cfg(not(target_os = "linux"))]
fn device() -> Result<(Read, Write)> {
    anyhow::bail!("the benchmark needs Linux")
}
