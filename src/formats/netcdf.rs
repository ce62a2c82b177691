//! Reads draws from HDF5 files: ArviZ's NetCDF, and emcee's backend.

use std::collections::{HashMap, HashSet};
use std::path::Path;

use hdf5_reader::group::Group;
use hdf5_reader::{Dataset, Datatype, Hdf5File, OpenOptions};

use super::arrange::Part;
use super::note::Remark;
use super::request::{ColumnChoice, ReadOptions};
use super::roles::statistic_of;
use crate::draws::Columns;
use crate::support::error::{Error, Result};

fn unreadable(cause: hdf5_reader::error::Error) -> Error {
    Error::new(format!("cannot be read as NetCDF: {cause}"))
        .fix("write the whole file again, with zlib or no compression")
}

/// Which axes of an array run over chains and over draws. The others run over its elements.
#[derive(Clone, Copy)]
struct SampleAxes {
    chain: Option<usize>,
    draw: usize,
}

/// The columns that have been read so far.
#[derive(Default)]
struct Gathered {
    names: Vec<String>,
    /// Each chain's columns, end to end.
    chains: Vec<Vec<f64>>,
    draws: usize,
    not_numbers: Vec<String>,
    other_shape: Vec<String>,
}

pub fn read(path: &Path, options: &ReadOptions) -> Result<Part> {
    // zlib packs at most about a thousand bytes into one, so a larger array is a damaged size.
    let most_bytes = path.metadata().map_or(0, |file| file.len() as usize).saturating_mul(1100);
    let limits = OpenOptions::default().with_max_read_bytes(most_bytes).with_chunk_cache_bytes(1 << 20);
    let root = Hdf5File::open_with_options(path, limits).and_then(|file| file.root_group()).map_err(unreadable)?;
    let groups = root.groups().map_err(unreadable)?;
    let group = |name: &str| groups.iter().find(|group| group.name() == name);
    let (mut gathered, mut remarks) = (Gathered::default(), Vec::new());
    if let Some(walkers) = group("mcmc").filter(|_| group("posterior").is_none()) {
        gathered.add_emcee(walkers)?;
        remarks.push(Remark::Walkers);
    } else {
        // A group that was saved by itself stands at the root.
        let posterior = group("posterior").unwrap_or(&root);
        let library = posterior.attribute("inference_library").and_then(|name| name.read_string());
        remarks.extend(library.is_ok_and(|name| name == "emcee").then_some(Remark::Walkers));
        gathered.add_group(posterior, options, |name, labels| match labels {
            [] => Some(name.into()),
            _ => Some(format!("{name}[{}]", labels.join(","))),
        })?;
    }
    if gathered.names.is_empty() || gathered.chains.is_empty() || gathered.draws == 0 {
        let fix = "save the whole fit with `to_netcdf`, or name the dimensions with `--chain` and `--iteration`";
        return Err(Error::new("there is no `posterior` group with numbers by `chain` and `draw`").fix(fix));
    }
    if let Some(statistics) = group("sample_stats") {
        gathered.add_group(statistics, options, |name, _| Some(statistic_of(name)?.column().into()))?;
    }
    let Gathered { names, chains, draws, not_numbers, other_shape } = gathered;
    remarks.extend((!not_numbers.is_empty()).then_some(Remark::NotNumbers(not_numbers)));
    remarks.extend((!other_shape.is_empty()).then_some(Remark::OtherShape(other_shape)));
    let chains = chains.into_iter().map(|values| Columns::from_values(names.len(), draws, values)).collect();
    Ok(Part { remarks, ..Part::labelled(names, chains) })
}

impl Gathered {
    /// Adds the arrays of a NetCDF `group`. `name` names an element from its array and labels, or passes the array over.
    fn add_group(
        &mut self,
        group: &Group,
        options: &ReadOptions,
        name: impl Fn(&str, &[&str]) -> Option<String>,
    ) -> Result<()> {
        let mut arrays = group.datasets().map_err(unreadable)?;
        // A large group lists its members by their hashes, but stores them as they were written.
        arrays.sort_by_key(Dataset::address);
        let (scales, arrays): (Vec<_>, Vec<_>) = arrays.iter().partition(|array| array.attribute("CLASS").is_ok());
        let scales: HashMap<_, _> = scales.into_iter().map(|scale| (scale.address(), scale)).collect();
        for array in arrays.into_iter().filter(|array| name(array.name(), &[]).is_some()) {
            let dimensions: Vec<_> = dimensions(array).into_iter().map(|address| scales.get(&address?)).collect();
            let axis = |choice: &ColumnChoice, usual: &str| {
                let wanted = if let ColumnChoice::Named(name) = choice { name } else { usual };
                dimensions.iter().position(|scale| scale.is_some_and(|scale| scale.name() == wanted))
            };
            let chain = axis(&options.chain, "chain");
            // An axis of chains under another name must not be read as elements.
            let draw =
                axis(&options.iteration, "draw").filter(|&draw| Some(draw) != chain && (chain.is_some() || draw == 0));
            let Some(draw) = draw else {
                self.other_shape.push(array.name().into());
                continue;
            };
            let labels = |axis: usize| {
                let length = array.shape()[axis] as usize;
                let given = dimensions[axis].and_then(|scale| coordinates(scale)).filter(|all| all.len() == length);
                given.unwrap_or_else(|| (0..length).map(|index| index.to_string()).collect())
            };
            self.add(array, SampleAxes { chain, draw }, usize::MAX, labels, |labels| name(array.name(), labels))?;
        }
        Ok(())
    }

    /// Adds emcee's array of steps, walkers and parameters, which has room for steps that were never taken.
    fn add_emcee(&mut self, group: &Group) -> Result<()> {
        let array = group.dataset("chain").map_err(unreadable)?;
        let steps = group.attribute("iteration").and_then(|steps| steps.read_as_f64()).map_err(unreadable)?;
        if array.ndim() != 3 {
            return Ok(());
        }
        let labels = |axis: usize| (0..array.shape()[axis]).map(|index| index.to_string()).collect();
        let name = |labels: &[&str]| Some(format!("x[{}]", labels.join(",")));
        self.add(&array, SampleAxes { chain: Some(1), draw: 0 }, steps as usize, labels, name)
    }

    /// Adds a column of at most `most_draws` for each element of `array`.
    fn add(
        &mut self,
        array: &Dataset,
        axes: SampleAxes,
        most_draws: usize,
        labels: impl Fn(usize) -> Vec<String>,
        name: impl Fn(&[&str]) -> Option<String>,
    ) -> Result<()> {
        let Some(values) = numbers(array)? else {
            self.not_numbers.push(array.name().into());
            return Ok(());
        };
        if values.is_empty() {
            return Ok(());
        }
        let shape: Vec<_> = array.shape().iter().map(|&length| length as usize).collect();
        let (chains, draws) = (axes.chain.map_or(1, |axis| shape[axis]), shape[axes.draw].min(most_draws));
        if self.names.is_empty() {
            (self.chains, self.draws) = (vec![Vec::new(); chains], draws);
        } else if (chains, draws) != (self.chains.len(), self.draws) {
            self.other_shape.push(array.name().into());
            return Ok(());
        }
        let stride = |axis: usize| shape[axis + 1..].iter().product::<usize>();
        let inner = (0..shape.len()).filter(|&axis| axis != axes.draw && Some(axis) != axes.chain);
        let inner: Vec<_> = inner.map(|axis| (stride(axis), labels(axis))).collect();
        let mut elements = vec![(0, Vec::new())];
        for (stride, labels) in &inner {
            let along = |(offset, path): (usize, Vec<_>)| {
                let labels = labels.iter().enumerate();
                labels.map(move |(index, label)| (offset + index * stride, [&path[..], &[label.as_str()]].concat()))
            };
            elements = elements.into_iter().flat_map(along).collect();
        }
        self.names.extend(elements.iter().map(|(_, labels)| name(labels).unwrap_or_default()));
        for (chain, columns) in self.chains.iter_mut().enumerate() {
            let start = axes.chain.map_or(0, |axis| chain * stride(axis));
            columns.reserve(elements.len() * draws);
            for (offset, _) in &elements {
                columns.extend(values[start + offset..].iter().step_by(stride(axes.draw)).take(draws));
            }
        }
        Ok(())
    }
}

/// The address of the scale of each of the axes of `array`.
fn dimensions(array: &Dataset) -> Vec<Option<u64>> {
    let list = array.attribute("DIMENSION_LIST").map(|list| list.raw_data).unwrap_or_default();
    let address = |reference| {
        let bytes = array.resolve_vlen_reference_bytes(reference, size_of::<u64>()).ok()?;
        Some(u64::from_le_bytes(*bytes.first_chunk()?))
    };
    let mut references = list.chunks_exact(array.vlen_reference_size());
    (0..array.ndim()).map(|_| references.next().and_then(address)).collect()
}

/// The labels along a dimension, if they are distinct words or whole numbers, and not dates.
fn coordinates(scale: &Dataset) -> Option<Vec<String>> {
    let labels = match scale.dtype() {
        Datatype::FixedPoint { .. } if scale.attribute("units").is_err() => {
            numbers(scale).ok()??.iter().map(f64::to_string).collect()
        }
        _ => scale.read_strings().ok()?,
    };
    let is_distinct = labels.iter().collect::<HashSet<_>>().len() == labels.len();
    is_distinct.then_some(labels)
}

/// The values of `array` in its own order, if they are plain numbers.
fn numbers(array: &Dataset) -> Result<Option<Vec<f64>>> {
    fn all<T: bytemuck::Pod>(array: &Dataset, convert: fn(T) -> f64) -> Result<Vec<f64>> {
        let bytes = array.read_native_bytes().map_err(unreadable)?;
        Ok(bytes.chunks_exact(size_of::<T>()).map(bytemuck::pod_read_unaligned).map(convert).collect())
    }
    // h5py writes truth values as an enumeration.
    let stored = if let Datatype::Enum { base, .. } = array.dtype() { base } else { array.dtype() };
    let mut values = match *stored {
        Datatype::FloatingPoint { size: 8, .. } => all::<f64>(array, |x| x),
        Datatype::FloatingPoint { size: 4, .. } => all::<f32>(array, f64::from),
        Datatype::FixedPoint { size: 1, signed: true, .. } => all::<i8>(array, f64::from),
        Datatype::FixedPoint { size: 2, signed: true, .. } => all::<i16>(array, f64::from),
        Datatype::FixedPoint { size: 4, signed: true, .. } => all::<i32>(array, f64::from),
        Datatype::FixedPoint { size: 8, signed: true, .. } => all::<i64>(array, |x| x as f64),
        Datatype::FixedPoint { size: 1, .. } => all::<u8>(array, f64::from),
        Datatype::FixedPoint { size: 2, .. } => all::<u16>(array, f64::from),
        Datatype::FixedPoint { size: 4, .. } => all::<u32>(array, f64::from),
        Datatype::FixedPoint { size: 8, .. } => all::<u64>(array, |x| x as f64),
        _ => return Ok(None),
    }?;
    // NetCDF's conventions for missing and for packed values.
    let attribute = |name| array.attribute(name).and_then(|value| value.read_as_f64()).ok();
    if let Some(missing) = attribute("_FillValue").filter(|missing| !missing.is_nan()) {
        values.iter_mut().filter(|value| **value == missing).for_each(|value| *value = f64::NAN);
    }
    if let packing @ ((Some(_), _) | (_, Some(_))) = (attribute("scale_factor"), attribute("add_offset")) {
        values.iter_mut().for_each(|value| *value = *value * packing.0.unwrap_or(1.0) + packing.1.unwrap_or(0.0));
    }
    Ok(Some(values))
}
