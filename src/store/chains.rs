//! Long chains, kept from when they end until their run is saved.
//!
//! A file is a line of JSON, the chain's matrices as raw floats, and a checksum of both.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Read};
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::RunId;
use crate::draws::Columns;
use crate::formats::TraceColumn;
use crate::sampler::{ChainStats, Lengths, Sampled};
use crate::support::error::{Error, Result};
use crate::support::files::write_atomically;
use crate::support::machine::Host;

/// The saved chains of one run.
#[derive(Debug)]
pub struct SavedChains {
    folder: PathBuf,
}

#[derive(Serialize, Deserialize)]
struct Header {
    host: Host,
    wall_seconds: f64,
    stats: ChainStats,
    lengths: Lengths,
    shapes: [(usize, usize); 5],
    /// The columns of the last matrix, if the chain kept a trace.
    statistics: Option<Vec<TraceColumn>>,
}

impl SavedChains {
    pub(super) fn new(parent: PathBuf, run: RunId) -> Self {
        Self { folder: parent.join(format!("chains-{run}")) }
    }

    pub fn exist(&self) -> bool {
        self.folder.exists()
    }

    pub fn save(
        &self,
        chain: usize,
        lengths: Lengths,
        sampled: &Sampled,
        wall_seconds: f64,
        host: &Host,
    ) -> Result<()> {
        let statistics = sampled.trace.as_ref().map(|trace| trace.keys().copied().collect());
        let recorded = Vec::from_iter(sampled.trace.iter().flatten().map(|(_, values)| &values[..]));
        let trace =
            Columns::from_values(recorded.len(), recorded.first().map_or(0, |all| all.len()), recorded.concat());
        let matrices = [&sampled.draws, &sampled.warmup, &sampled.checkpoints, &sampled.sparse, &trace];
        let shapes = matrices.map(|matrix| (matrix.columns(), matrix.rows()));
        let header =
            Header { host: host.clone(), wall_seconds, stats: sampled.stats.clone(), lengths, shapes, statistics };
        fs::create_dir_all(&self.folder).map_err(|cause| Error::unsaved("create", &self.folder, cause))?;
        write_atomically(&self.folder.join(chain.to_string()), |file| {
            let (header, mut hasher) = (serde_json::to_string(&header)? + "\n", blake3::Hasher::new());
            for bytes in [header.as_bytes()]
                .into_iter()
                .chain(matrices.into_iter().flat_map(Columns::iter).map(bytemuck::cast_slice))
            {
                hasher.update(bytes);
                file.write_all(bytes)?;
            }
            file.write_all(hasher.finalize().as_bytes())
        })
    }

    /// The chain, its wall time and where it ran, if it was saved whole and with these `lengths`.
    pub fn load(&self, chain: usize, lengths: Lengths) -> Option<(Sampled, f64, Host)> {
        let load = || -> io::Result<_> {
            let file = File::open(self.folder.join(chain.to_string()))?;
            let (size, mut reader, mut line) = (file.metadata()?.len(), BufReader::new(file), Vec::new());
            reader.read_until(b'\n', &mut line)?;
            let Header { host, wall_seconds, stats, lengths: saved, shapes, statistics } =
                serde_json::from_slice(&line)?;
            let mut hasher = blake3::Hasher::new();
            hasher.update(&line);
            let [draws, warmup, checkpoints, sparse, trace] = shapes.map(|(columns, rows)| -> io::Result<_> {
                let count = columns
                    .checked_mul(rows)
                    .filter(|&count| count as u64 <= size / 8)
                    .ok_or(io::ErrorKind::InvalidData)?;
                let mut values = vec![0.0; count];
                reader.read_exact(bytemuck::cast_slice_mut(&mut values))?;
                hasher.update(bytemuck::cast_slice(&values));
                Ok(Columns::from_values(columns, rows, values))
            });
            let mut checksum = [0; blake3::OUT_LEN];
            reader.read_exact(&mut checksum)?;
            let recorded = trace?;
            let trace = statistics.map(|all| all.into_iter().zip(recorded.iter().map(<[f64]>::to_vec)).collect());
            let sampled =
                Sampled { draws: draws?, warmup: warmup?, checkpoints: checkpoints?, sparse: sparse?, trace, stats };
            Ok((hasher.finalize() == checksum && saved == lengths).then_some((sampled, wall_seconds, host)))
        };
        load().ok().flatten()
    }

    /// Removes the chains. They only take space once their run is saved, so a failure is no error.
    pub fn discard(&self) {
        let _ = fs::remove_dir_all(&self.folder);
    }
}
