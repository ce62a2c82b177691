//! Writes a run's draws for other programs to read.

use std::borrow::Cow;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::{names, parquet};
use crate::draws::{Columns, Draws};
use crate::support::error::Result;
use crate::support::files::write_atomically;

/// A file format for draws.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "snake_case")]
pub enum DrawsFormat {
    /// One CSV file with `.chain`, `.iteration` and the variables
    #[default]
    Csv,
    /// One file for each chain, in CmdStan's CSV layout
    Stan,
    /// One Parquet file with `.chain`, `.iteration` and the variables
    Parquet,
}

/// How long one chain took.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct ChainTimes {
    /// Seconds of warm-up.
    pub warmup: f64,
    /// Seconds of sampling.
    pub sampling: f64,
}

/// The leading or the kept rows of one chain.
pub(super) struct Stretch<'a> {
    /// Counted from 1.
    pub chain: usize,
    pub rows: &'a Columns,
    is_leading: bool,
}

impl Stretch<'_> {
    /// Leading rows count up to −1, which marks them as warm-up, and kept rows count from 1.
    pub fn iterations(&self) -> std::ops::Range<i64> {
        let rows = self.rows.rows() as i64;
        if self.is_leading { -rows..0 } else { 1..rows + 1 }
    }
}

/// The files that [`write_draws`] writes for this many `chains`.
pub fn draws_paths(format: DrawsFormat, folder: &Path, stem: &str, chains: usize) -> Vec<PathBuf> {
    match format {
        DrawsFormat::Csv => vec![folder.join(format!("{stem}.csv"))],
        DrawsFormat::Stan => (1..=chains).map(|chain| folder.join(format!("{stem}_{chain}.csv"))).collect(),
        DrawsFormat::Parquet => vec![folder.join(format!("{stem}.parquet"))],
    }
}

/// Writes `draws` into `folder`, which must exist.
///
/// `leading` has each chain's start and warm-up rows, which readers can tell from the kept ones.
/// Only Stan's format holds `times`.
pub fn write_draws(
    format: DrawsFormat,
    folder: &Path,
    stem: &str,
    draws: &Draws,
    leading: Option<&[Columns]>,
    times: &[ChainTimes],
) -> Result<()> {
    let paths = draws_paths(format, folder, stem, draws.chains().len());
    let mut stretches = Vec::new();
    for (index, rows) in draws.chains().iter().enumerate() {
        stretches.extend(leading.map(|all| Stretch { chain: index + 1, rows: &all[index], is_leading: true }));
        stretches.push(Stretch { chain: index + 1, rows, is_leading: false });
    }
    match format {
        DrawsFormat::Csv => write_atomically(&paths[0], |file| {
            let names: Vec<_> = draws.names().iter().map(|name| csv_name(name)).collect();
            writeln!(file, ".chain,.iteration,{}", names.join(","))?;
            stretches.iter().try_for_each(|stretch| write_rows(file, stretch, true))
        }),
        DrawsFormat::Stan => {
            let names = stan_names(draws.names());
            paths.iter().zip(stretches.chunk_by(|a, b| a.chain == b.chain)).try_for_each(|(path, chain)| {
                let times = times.get(chain[0].chain - 1).copied().unwrap_or_default();
                write_atomically(path, |file| write_stan(file, &names, chain, times))
            })
        }
        DrawsFormat::Parquet => write_atomically(&paths[0], |file| {
            parquet::write(file, draws.names(), &stretches).map_err(io::Error::other)
        }),
    }
}

fn csv_name(name: &str) -> Cow<'_, str> {
    // An apostrophe keeps a spreadsheet from running the name as a formula.
    let guard = if name.starts_with(['=', '+', '-', '@', '\t', '\r']) { "'" } else { "" };
    if guard.is_empty() && !name.contains([',', ';', '|', '"', '\t', '\n', '\r']) {
        return name.into();
    }
    format!("\"{guard}{}\"", name.replace('"', "\"\"")).into()
}

/// Stan's readers know no quotes and take every dot for an index, so other names are reduced to identifiers.
fn stan_names(names: &[String]) -> String {
    let mut taken = indexmap::IndexSet::new();
    for name in names {
        let (base, indices) = if name.ends_with(']') { names::parse(name) } else { (name.as_str(), Vec::new()) };
        let words: Vec<_> = base.split(|c: char| !c.is_alphanumeric() && c != '_').filter(|w| !w.is_empty()).collect();
        let indices: String = indices.iter().map(|index| format!(".{index}")).collect();
        let mut base = if words.is_empty() { "v".into() } else { words.join("_") };
        while !taken.insert(format!("{base}{indices}")) {
            base += &format!("_{}", taken.len() + 1);
        }
    }
    Vec::from_iter(taken).join(",")
}

fn write_stan(file: &mut dyn Write, header: &str, chain: &[Stretch], times: ChainTimes) -> io::Result<()> {
    let (kept, leading) = chain.split_last().expect("a chain has kept rows");
    let warmup: usize = leading.iter().map(|stretch| stretch.rows.rows()).sum();
    writeln!(file, "# stan_version_major = 2\n# stan_version_minor = 39\n# stan_version_patch = 0")?;
    writeln!(file, "# model = mcmcbench\n# method = sample\n#   sample\n#     num_samples = {}", kept.rows.rows())?;
    writeln!(file, "#     num_warmup = {warmup}\n#     save_warmup = {}\n#     thin = 1", u8::from(warmup > 0))?;
    writeln!(file, "# id = {}\n{header}", kept.chain)?;
    leading.iter().try_for_each(|stretch| write_rows(file, stretch, false))?;
    write_rows(file, kept, false)?;
    writeln!(file, "# \n#  Elapsed Time: {:.6} seconds (Warm-up)", times.warmup)?;
    writeln!(file, "#                {:.6} seconds (Sampling)", times.sampling)?;
    writeln!(file, "#                {:.6} seconds (Total)\n# ", times.warmup + times.sampling)
}

/// Writes each number with the fewest digits that read back exactly.
fn write_rows(file: &mut dyn Write, stretch: &Stretch, with_labels: bool) -> io::Result<()> {
    let (mut text, mut float, mut integer) = (Vec::new(), zmij::Buffer::new(), itoa::Buffer::new());
    let chain = format!("{},", stretch.chain);
    for (row, iteration) in stretch.iterations().enumerate() {
        if with_labels {
            text.extend_from_slice(chain.as_bytes());
            text.extend_from_slice(integer.format(iteration).as_bytes());
            text.push(b',');
        }
        for column in stretch.rows.iter() {
            text.extend_from_slice(float.format(column[row]).as_bytes());
            text.push(b',');
        }
        text.pop();
        text.push(b'\n');
        if text.len() >= 1 << 16 {
            file.write_all(&text)?;
            text.clear();
        }
    }
    file.write_all(&text)
}
