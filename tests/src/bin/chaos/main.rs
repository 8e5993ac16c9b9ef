//! Writers, faults and an auditor, on three Kafka brokers, a registry and MySQL. Each seed runs on a
//! prepared primary with its replica, and on a stock server.
//!
//! `chaos [--seed FIRST] [--seeds N] [--faults N] [--only TEXT] [--mysql prepared|stock]`, or `chaos --soak MINUTES`.
//! A seed fixes the faults, their order and their lengths. It cannot fix the machine's timing.

mod auditor;
mod brokers;
mod faults;
mod mysql_pair;
mod registry_proxy;
mod seed_run;
mod soak;
mod workload;

use std::collections::HashMap;
use std::env;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use rand::SeedableRng;
use rand::rngs::StdRng;
use rand::seq::SliceRandom;

use crate::faults::Fault;
use crate::mysql_pair::{MysqlPair, Setup};
use crate::seed_run::{Deployment, Load};

const LONGEST_RECOVERY: Duration = Duration::from_secs(30);
/// This many faults in a row fall during a snapshot, and then as many during the stream alone.
const BLOCK: usize = 10;
const PHASES: [&str; 2] = ["snapshot", "streaming"];

/// For each fault, how often it fell in each phase, and the longest wait for records after it.
type Tally = HashMap<&'static str, ([usize; 2], Duration)>;

fn main() -> Result<()> {
    let (mut first, mut seeds, mut count, mut only, mut soak) = (1, 5, 40, String::new(), None);
    let (mut setups, mut arguments) = (Vec::from(Setup::ALL), env::args().skip(1));
    while let Some(flag) = arguments.next() {
        let value = arguments.next().with_context(|| format!("{flag} needs a value"))?;
        match flag.as_str() {
            "--seed" => first = value.parse()?,
            "--seeds" => seeds = value.parse()?,
            "--faults" => count = value.parse()?,
            "--only" => only = value,
            "--mysql" => setups.retain(|setup| setup.name() == value),
            "--soak" => soak = Some(value.parse()?),
            _ => bail!("the flags are --seed, --seeds, --faults, --only, --mysql and --soak"),
        }
    }
    let chosen: Vec<_> = faults::ALL.iter().filter(|fault| fault.name.contains(&only)).collect();
    ensure!(!chosen.is_empty(), "no fault's name holds \"{only}\"");
    let mut deployment =
        Deployment::start(*setups.first().context("--mysql is prepared or stock")?)?;
    if let Some(minutes) = soak {
        return soak::run(&deployment, minutes);
    }
    let mut tally = Tally::new();
    let outcome = setups.iter().enumerate().try_for_each(|(index, &setup)| {
        let is_possible =
            |fault: &&Fault| setup == Setup::Prepared || !fault.name.contains("failover");
        let possible = Vec::from_iter(chosen.iter().copied().filter(is_possible));
        if index > 0 {
            deployment.mysql = MysqlPair::start(setup)?;
        }
        println!("On a {} MySQL:", setup.name());
        let mut seeds = (first..first + seeds).filter(|_| !possible.is_empty());
        seeds.try_for_each(|seed| {
            run(&deployment, seed, &schedule(&possible, seed, count), &mut tally)
        })
    });
    println!("\n{:<40}{:>8}{:>11}{:>18}", "fault", PHASES[0], PHASES[1], "longest recovery");
    for Fault { name, .. } in chosen {
        let ([snapshot, streaming], longest) = tally.get(name).copied().unwrap_or_default();
        println!("{name:<40}{snapshot:>8}{streaming:>11}{:>16.1} s", longest.as_secs_f64());
    }
    outcome?;
    let is_prompt = tally.values().all(|(_, longest)| *longest <= LONGEST_RECOVERY);
    ensure!(is_prompt, "records took more than {LONGEST_RECOVERY:?} to flow again");
    Ok(())
}

/// The faults of one seed, each with its phase. Each seed goes on in the list where the seed before
/// it ended, so that a few seeds in a row have every fault.
fn schedule<'a>(chosen: &[&'a Fault], seed: u64, count: usize) -> Vec<(usize, &'a Fault)> {
    let mut rng = StdRng::seed_from_u64(seed);
    let mut phases = [count.div_ceil(2), count / 2].map(|size| {
        let mut order = chosen.to_vec();
        order.shuffle(&mut StdRng::seed_from_u64(size as u64));
        order.rotate_left(seed as usize % chosen.len() * size % chosen.len());
        (order, size)
    });
    // This gives a short run other faults in its second phase than in its first.
    phases[1].0.rotate_left(chosen.len() / 2);
    let mut scheduled = Vec::new();
    for (phase, (order, size)) in phases.into_iter().enumerate() {
        let mut faults: Vec<_> = order.into_iter().cycle().take(size).collect();
        faults.shuffle(&mut rng);
        scheduled.extend(
            faults.into_iter().enumerate().map(|(index, fault)| (index / BLOCK, phase, fault)),
        );
    }
    scheduled.sort_by_key(|&(block, phase, _)| (block, phase));
    scheduled.into_iter().map(|(_, phase, fault)| (phase, fault)).collect()
}

fn run(
    deployment: &Deployment,
    seed: u64,
    scheduled: &[(usize, &Fault)],
    tally: &mut Tally,
) -> Result<()> {
    seed_run::run(
        deployment,
        seed,
        &Load { pause: Duration::from_millis(8), is_replayed: true },
        |run| {
            for (number, &(phase, Fault { name, inject })) in (1..).zip(scheduled) {
                let place = format!("seed {seed}, fault {number}, {}: {name}", PHASES[phase]);
                if phase == 0 { run.enter_snapshot() } else { run.enter_streaming() }?;
                let holds = number % 2 == 1;
                holds.then(|| run.hold_table()).transpose()?;
                run.flag_tables();
                let recovery =
                    inject(run).and_then(|()| run.recovery_time()).context(place.clone())?;
                println!("{place}: flowing after {:.1} s", recovery.as_secs_f64());
                holds.then(|| run.release_table());
                let (counts, longest) = tally.entry(name).or_default();
                counts[phase] += 1;
                *longest = recovery.max(*longest);
            }
            Ok(())
        },
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn two_seeds_of_forty_have_every_fault_in_both_phases() {
        let all = Vec::from_iter(&faults::ALL);
        let scheduled = [7, 8].into_iter().flat_map(|seed| schedule(&all, seed, 40));
        let kinds: std::collections::HashSet<_> =
            scheduled.map(|(phase, fault)| (phase, fault.name)).collect();
        assert_eq!(kinds.len(), all.len() * 2);
    }
}
