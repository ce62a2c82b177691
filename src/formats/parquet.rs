//! Reads draws from a Parquet table with a row per draw.

use std::collections::HashMap;
use std::fs::File;

use indexmap::IndexSet;
use parquet::basic::{ConvertedType, LogicalType, Type as Physical};
use parquet::column::reader::{ColumnReader, ColumnReaderImpl};
use parquet::data_type::DataType;
use parquet::errors::ParquetError;
use parquet::file::reader::{FileReader, RowGroupReader, SerializedFileReader};
use parquet::schema::types::ColumnDescPtr;

use super::arrange::Part;
use super::request::ReadRequest;
use super::roles::{Cells, Survey, sort_rows, text_ranks};
use crate::support::error::{Error, Result};

fn unreadable(cause: ParquetError) -> Error {
    Error::new(format!("cannot be read as Parquet: {cause}"))
        .fix("write the whole file again, with Snappy, Zstandard or no compression")
}

struct ParquetTable<'a> {
    schema: &'a [ColumnDescPtr],
    groups: Vec<Box<dyn RowGroupReader + 'a>>,
    rows: usize,
    survey: Survey,
}

pub fn read(file: File, request: ReadRequest) -> Result<Part> {
    let reader = SerializedFileReader::new(file).map_err(unreadable)?;
    let metadata = reader.metadata().file_metadata();
    let schema = metadata.schema_descr().columns();
    let names: Vec<_> = schema.iter().map(|column| column.path().string()).collect();
    let groups = (0..reader.num_row_groups()).map(|group| reader.get_row_group(group));
    let groups = groups.collect::<Result<Vec<_>, _>>().map_err(unreadable)?;
    let rows = metadata.num_rows() as usize;
    let table = ParquetTable { schema, groups, rows, survey: Survey::new(&names, false, request)? };
    // Reading a column proves the number of rows, before memory is set aside for them.
    let first = (0..table.survey.places.len()).find(|&column| table.is_numbers(column));
    table.values(table.survey.places[first.ok_or_else(|| Error::new("the file has no column of numbers"))?], false)?;

    let (mut part, columns, arrangement) = sort_rows(&table.survey, &table, request)?;
    for (target, &column) in columns.iter().enumerate() {
        let values = table.values(table.survey.places[column], false)?;
        for (row, chain, positions) in arrangement.pieces(0..rows) {
            part.chains[chain].column_mut(target)[positions.clone()].copy_from_slice(&values[row..][..positions.len()]);
        }
    }
    let wanted = request.narrowing.iter().flat_map(|narrowing| narrowing.rows).filter(|&&row| row < rows);
    let mut sparse: HashMap<_, _> = wanted.map(|&row| (row, Vec::new())).collect();
    for &place in &table.survey.sparse {
        let values = table.values(place, false)?;
        sparse.iter_mut().for_each(|(&row, cells)| cells.push(values[row]));
    }
    Ok(Part { sparse, ..part })
}

impl ParquetTable<'_> {
    /// The file's column at `place`. Text becomes ranks, and so do integers too large for a float if `as_labels`.
    fn values(&self, place: usize, as_labels: bool) -> Result<Vec<f64>> {
        let column = &self.schema[place];
        let is_unsigned = matches!(column.converted_type(), ConvertedType::UINT_32 | ConvertedType::UINT_64);
        let (mut values, mut integers, mut texts) = (Vec::new(), Vec::new(), IndexSet::new());
        let (all, defined) = (&mut values, column.max_def_level());
        for group in &self.groups {
            match group.get_column_reader(place).map_err(unreadable)? {
                ColumnReader::BoolColumnReader(page) => append(page, defined, all, |&x| u8::from(x).into()),
                ColumnReader::Int32ColumnReader(page) => {
                    append(page, defined, all, |&x| if is_unsigned { x.cast_unsigned().into() } else { x.into() })
                }
                ColumnReader::Int64ColumnReader(page) => append(page, defined, all, |&x| {
                    if as_labels {
                        integers.push(if is_unsigned { i128::from(x.cast_unsigned()) } else { x.into() });
                    }
                    if is_unsigned { x.cast_unsigned() as f64 } else { x as f64 }
                }),
                ColumnReader::FloatColumnReader(page) => append(page, defined, all, |&x| x.into()),
                ColumnReader::DoubleColumnReader(page) => append(page, defined, all, |&x| x),
                ColumnReader::ByteArrayColumnReader(page) if as_labels => append(page, defined, all, |text| {
                    let known = texts.get_index_of(text.data());
                    known.unwrap_or_else(|| texts.insert_full(text.data().to_vec()).0) as f64
                }),
                _ => return Err(Error::new(format!("column `{}` does not hold numbers", column.path().string()))),
            }
            .map_err(unreadable)?;
        }
        if values.len() != self.rows {
            let problem = format!("column `{}` has the wrong length", column.path().string());
            return Err(unreadable(ParquetError::General(problem)));
        }
        let present = values.iter_mut().filter(|value| !value.is_nan());
        if !texts.is_empty() {
            let ranks = text_ranks(&texts);
            present.for_each(|value| *value = ranks[*value as usize]);
        } else if integers.iter().any(|integer| integer.abs() > 1 << f64::MANTISSA_DIGITS) {
            let mut sorted = integers.clone();
            sorted.sort_unstable();
            sorted.dedup();
            present.zip(integers).for_each(|(value, x)| *value = sorted.partition_point(|&other| other < x) as f64);
        }
        Ok(values)
    }
}

impl Cells for ParquetTable<'_> {
    fn rows(&self) -> usize {
        self.rows
    }

    fn is_numbers(&self, column: usize) -> bool {
        use {ConvertedType::*, Physical::*};
        let column = &self.schema[self.survey.places[column]];
        // Dates, times and decimals are stored as integers too.
        matches!(column.physical_type(), BOOLEAN | INT32 | INT64 | FLOAT | DOUBLE)
            && matches!(column.logical_type_ref(), None | Some(LogicalType::Integer { .. }))
            && matches!(
                column.converted_type(),
                NONE | INT_8 | INT_16 | INT_32 | INT_64 | UINT_8 | UINT_16 | UINT_32 | UINT_64
            )
            && column.max_rep_level() == 0
    }

    fn labels(&self, column: usize) -> Result<Vec<f64>> {
        self.values(self.survey.places[column], true)
    }

    fn place(&self, row: usize) -> String {
        format!("row {}", row + 1)
    }
}

/// Appends one column of one row group to `values`, with NaN for each null.
fn append<T: DataType>(
    mut reader: ColumnReaderImpl<T>,
    defined: i16,
    values: &mut Vec<f64>,
    mut convert: impl FnMut(&T::T) -> f64,
) -> Result<(), ParquetError> {
    let (mut levels, mut present) = (Vec::new(), Vec::new());
    while reader.read_records(1 << 14, Some(&mut levels), None, &mut present)?.0 > 0 {
        if levels.len() <= present.len() {
            values.extend(present.iter().map(&mut convert));
        } else {
            let mut present = present.iter();
            let value = |&level: &i16| if level == defined { present.next() } else { None };
            values.extend(levels.iter().map(value).map(|value| value.map_or(f64::NAN, &mut convert)));
        }
        levels.clear();
        present.clear();
    }
    Ok(())
}
