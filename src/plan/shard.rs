//! A fixed share of a study's runs.

use std::str::FromStr;

/// Share `index` of `count`, from 1.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Shard {
    /// Which share, from 1.
    pub index: usize,
    /// The number of shares.
    pub count: usize,
}

impl FromStr for Shard {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let numbers = text.split_once('/').and_then(|(index, count)| Some((index.parse().ok()?, count.parse().ok()?)));
        match numbers {
            Some((index, count)) if (1..=count).contains(&index) => Ok(Self { index, count }),
            _ => Err("write I/N with I from 1 to N, such as 2/8".into()),
        }
    }
}

/// The runs of one posterior and one replicate. They are compared on time, so they stay on one machine if they can.
struct Group {
    /// The posterior and the replicate.
    key: (usize, usize),
    runs: std::ops::Range<usize>,
    /// The number of shards that it is spread over.
    pieces: usize,
}

/// The shard, from 1, of each run. A run is given by its posterior and replicate, and those that are alike are
/// consecutive.
///
/// Only when there are fewer groups than shards are groups split, and then each shard still holds part of one group.
pub(super) fn assign(runs: &[(usize, usize)], shards: usize) -> Vec<usize> {
    let mut groups: Vec<Group> = Vec::new();
    for alike in runs.chunk_by(PartialEq::eq) {
        let start = groups.last().map_or(0, |group| group.runs.end);
        groups.push(Group { key: alike[0], runs: start..start + alike.len(), pieces: 1 });
    }
    // Dealing the replicates of one posterior in turn spreads a slow one over the shards.
    groups.sort_by_key(|group| group.key);
    let load = |group: &Group| group.runs.len() as f64 / group.pieces as f64;
    for _spare_shard in groups.len()..shards.min(runs.len()) {
        let fullest = groups.iter_mut().max_by(|a, b| load(a).total_cmp(&load(b))).expect("there are runs");
        fullest.pieces += 1;
    }
    let (mut assigned, mut next_shard) = (vec![0; runs.len()], 0);
    for group in groups {
        for (place, run) in group.runs.enumerate() {
            assigned[run] = (next_shard + place % group.pieces) % shards + 1;
        }
        next_shard += group.pieces;
    }
    assigned
}
