//! Randomness that `SEED` repeats.

use std::env;

use rand::SeedableRng;
use rand::rngs::StdRng;

/// Prints the seed, which the test runner shows if the test fails.
pub fn rng() -> StdRng {
    let seed = match env::var("SEED") {
        Ok(seed) if !seed.is_empty() => seed.parse().expect("SEED must be a number"),
        _ => rand::random(),
    };
    println!("SEED={seed}");
    StdRng::seed_from_u64(seed)
}
