//! Randomness that is the same in every run, unless `SEED` says otherwise.

use std::env;

use rand::SeedableRng;
use rand::rngs::StdRng;

/// Prints the seed, which the test runner shows if the test fails.
pub fn rng() -> StdRng {
    let seed = match env::var("SEED") {
        Ok(seed) if !seed.is_empty() => seed.parse().expect("SEED must be a number"),
        _ => 1,
    };
    println!("SEED={seed}");
    StdRng::seed_from_u64(seed)
}
