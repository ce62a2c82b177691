//! Writes a run's draws for other programs to read.

use std::borrow::Cow;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use parquet::basic::{Compression, Repetition, Type as Physical};
use parquet::data_type::{DoubleType, Int32Type};
use parquet::errors::ParquetError;
use parquet::file::properties::{EnabledStatistics, WriterProperties};
use parquet::file::writer::SerializedFileWriter;
use parquet::schema::types::Type;
use serde::{Deserialize, Serialize};

use super::names;
use super::trace::{Trace, TraceColumn};
use crate::draws::{Columns, Draws};
use crate::support::error::Result;
use crate::support::files::write_atomically;

/// A file format for draws.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum DrawsFormat {
    /// One CSV file with `.chain`, `.iteration`, the sampler's statistics and the variables.
    #[default]
    Csv,
    /// One file for each chain, in CmdStan's CSV layout.
    Stan,
    /// The same table as the CSV file, in Parquet.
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
struct ChainRows<'a> {
    /// Counted from 1.
    chain: usize,
    rows: usize,
    /// The statistics, and then the variables.
    columns: Vec<&'a [f64]>,
    is_leading: bool,
}

impl ChainRows<'_> {
    /// Leading rows count up to −1, which marks them as warm-up, and kept rows count from 1.
    fn iterations(&self) -> std::ops::Range<i64> {
        let rows = self.rows as i64;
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
/// Each chain's trace ends with those rows and the kept ones, and a statistic is written if all `traces` have it.
/// Only Stan's format holds `times`.
pub fn write_draws(
    format: DrawsFormat,
    folder: &Path,
    stem: &str,
    draws: &Draws,
    leading: Option<&[Columns]>,
    traces: &[Trace],
    times: &[ChainTimes],
) -> Result<()> {
    let paths = draws_paths(format, folder, stem, draws.chains().len());
    let is_shared = |statistic: &&TraceColumn| traces.iter().all(|trace| trace.contains_key(statistic));
    let statistics: Vec<_> = traces.iter().take(1).flat_map(Trace::keys).filter(is_shared).collect();
    let own: Vec<_> = statistics.iter().map(|statistic| statistic.column()).collect();
    let names: Vec<_> = own.iter().copied().chain(draws.names().iter().map(String::as_str)).collect();
    let mut segments = Vec::new();
    for (index, kept) in draws.chains().iter().enumerate() {
        let mut left = kept.rows() + leading.map_or(0, |all| all[index].rows());
        for (variables, is_leading) in leading.map(|all| (&all[index], true)).into_iter().chain([(kept, false)]) {
            let rows = variables.rows();
            let recorded = statistics.iter().map(|statistic| &traces[index][statistic]);
            let recorded = recorded.map(|values| &values[values.len() - left..][..rows]);
            let columns = recorded.chain(variables.iter()).collect();
            segments.push(ChainRows { chain: index + 1, rows, columns, is_leading });
            left -= rows;
        }
    }
    match format {
        DrawsFormat::Csv => write_atomically(&paths[0], |file| {
            let names: Vec<_> = names.iter().map(|name| csv_name(name)).collect();
            writeln!(file, ".chain,.iteration,{}", names.join(","))?;
            segments.iter().try_for_each(|segment| write_rows(file, segment, true))
        }),
        DrawsFormat::Stan => {
            let names = stan_names(&names);
            paths.iter().zip(segments.chunk_by(|a, b| a.chain == b.chain)).try_for_each(|(path, chain)| {
                let times = times.get(chain[0].chain - 1).copied().unwrap_or_default();
                write_atomically(path, |file| write_stan(file, &names, chain, times))
            })
        }
        DrawsFormat::Parquet => {
            write_atomically(&paths[0], |file| write_parquet(file, &names, &segments).map_err(io::Error::other))
        }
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
fn stan_names(names: &[&str]) -> String {
    let mut taken = indexmap::IndexSet::new();
    for name in names {
        let (base, indices) = if name.ends_with(']') { names::parse(name) } else { (*name, Vec::new()) };
        let words: Vec<_> = base.split(|c: char| !c.is_alphanumeric() && c != '_').filter(|w| !w.is_empty()).collect();
        let indices: String = indices.iter().map(|index| format!(".{index}")).collect();
        let mut base = if words.is_empty() { "v".into() } else { words.join("_") };
        while !taken.insert(format!("{base}{indices}")) {
            base += &format!("_{}", taken.len() + 1);
        }
    }
    Vec::from_iter(taken).join(",")
}

fn write_stan(file: &mut dyn Write, header: &str, chain: &[ChainRows], times: ChainTimes) -> io::Result<()> {
    let (kept, leading) = chain.split_last().expect("a chain has kept rows");
    let warmup: usize = leading.iter().map(|segment| segment.rows).sum();
    writeln!(file, "# stan_version_major = 2\n# stan_version_minor = 39\n# stan_version_patch = 0")?;
    writeln!(file, "# model = mcmcbench\n# method = sample\n#   sample\n#     num_samples = {}", kept.rows)?;
    writeln!(file, "#     num_warmup = {warmup}\n#     save_warmup = {}\n#     thin = 1", u8::from(warmup > 0))?;
    writeln!(file, "# id = {}\n{header}", kept.chain)?;
    leading.iter().try_for_each(|segment| write_rows(file, segment, false))?;
    if warmup > 0 {
        // stansummary skips rows until the next comment, whatever the header says.
        writeln!(file, "# Adaptation terminated")?;
    }
    write_rows(file, kept, false)?;
    writeln!(file, "# \n#  Elapsed Time: {:.6} seconds (Warm-up)", times.warmup)?;
    writeln!(file, "#                {:.6} seconds (Sampling)", times.sampling)?;
    writeln!(file, "#                {:.6} seconds (Total)\n# ", times.warmup + times.sampling)
}

/// Writes each number with the fewest digits that read back exactly.
fn write_rows(file: &mut dyn Write, segment: &ChainRows, with_labels: bool) -> io::Result<()> {
    let (mut text, mut float, mut integer) = (Vec::new(), zmij::Buffer::new(), itoa::Buffer::new());
    let chain = format!("{},", segment.chain);
    for (row, iteration) in segment.iterations().enumerate() {
        if with_labels {
            text.extend_from_slice(chain.as_bytes());
            text.extend_from_slice(integer.format(iteration).as_bytes());
            text.push(b',');
        }
        for column in &segment.columns {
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

fn write_parquet(target: &mut (dyn Write + Send), names: &[&str], segments: &[ChainRows]) -> Result<(), ParquetError> {
    let labels = [(".chain", Physical::INT32), (".iteration", Physical::INT32)];
    let columns = labels.into_iter().chain(names.iter().map(|name| (*name, Physical::DOUBLE)));
    let field = |(name, kind)| Type::primitive_type_builder(name, kind).with_repetition(Repetition::REQUIRED).build();
    let fields = columns.map(|column| field(column).map(Arc::new)).collect::<Result<_, _>>()?;
    let schema = Type::group_type_builder("draws").with_fields(fields).build()?;
    // Draws hardly repeat, so dictionaries and statistics would only cost time.
    let properties = WriterProperties::builder()
        .set_compression(Compression::SNAPPY)
        .set_dictionary_enabled(false)
        .set_statistics_enabled(EnabledStatistics::None);
    let mut writer = SerializedFileWriter::new(target, Arc::new(schema), Arc::new(properties.build()))?;
    let mut group = writer.next_row_group()?;
    let mut index = 0;
    while let Some(mut column) = group.next_column()? {
        for segment in segments {
            if index < labels.len() {
                let label = |iteration| if index == 0 { segment.chain as i32 } else { iteration as i32 };
                column.typed::<Int32Type>().write_batch(
                    &segment.iterations().map(label).collect::<Vec<_>>(),
                    None,
                    None,
                )?;
            } else {
                column.typed::<DoubleType>().write_batch(segment.columns[index - labels.len()], None, None)?;
            }
        }
        column.close()?;
        index += 1;
    }
    group.close()?;
    writer.close().map(drop)
}
