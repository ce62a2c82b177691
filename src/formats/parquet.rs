//! Reads and writes draws as a Parquet table with a row per draw.

use std::fs::File;
use std::io::Write;
use std::sync::Arc;

use parquet::basic::{Compression, ConvertedType, Repetition, Type as Physical};
use parquet::column::reader::{ColumnReader, ColumnReaderImpl};
use parquet::data_type::{DataType, DoubleType, Int32Type};
use parquet::errors::ParquetError;
use parquet::file::properties::{EnabledStatistics, WriterProperties};
use parquet::file::reader::{FileReader, SerializedFileReader};
use parquet::file::writer::SerializedFileWriter;
use parquet::schema::types::Type;

use super::arrange::{Arrangement, Part, Roles};
use super::names::{canonical, listed};
use super::write::Stretch;
use crate::support::error::{Error, Result};

fn unreadable(cause: ParquetError) -> Error {
    Error::new(format!("cannot be read as Parquet: {cause}"))
        .fix("write the whole file again, with Snappy, Zstandard or no compression")
}

pub fn read(file: File) -> Result<Part> {
    let reader = SerializedFileReader::new(file).map_err(unreadable)?;
    let schema = reader.metadata().file_metadata().schema_descr().columns();
    let names: Vec<_> = schema.iter().map(|column| column.path().string()).collect();
    let is_numbers = |&index: &usize| {
        use Physical::*;
        let column = &schema[index];
        matches!(column.physical_type(), BOOLEAN | INT32 | INT64 | FLOAT | DOUBLE)
            && column.max_rep_level() == 0
            && column.converted_type() != ConvertedType::DECIMAL
    };
    let roles = Roles::of(&names)?;
    let (variables, ignored): (Vec<_>, Vec<_>) = roles.variables.iter().copied().partition(is_numbers);
    let groups = (0..reader.num_row_groups()).map(|group| reader.get_row_group(group));
    let groups = groups.collect::<Result<Vec<_>, _>>().map_err(unreadable)?;
    let column = |index: usize| {
        if !is_numbers(&index) {
            return Err(Error::new(format!("column `{}` does not hold numbers", names[index])));
        }
        let (mut values, defined) = (Vec::new(), schema[index].max_def_level());
        for group in &groups {
            match group.get_column_reader(index).map_err(unreadable)? {
                ColumnReader::BoolColumnReader(page) => append(page, defined, &mut values, |&x| u8::from(x).into()),
                ColumnReader::Int32ColumnReader(page) => append(page, defined, &mut values, |&x| x.into()),
                ColumnReader::Int64ColumnReader(page) => append(page, defined, &mut values, |&x| x as f64),
                ColumnReader::FloatColumnReader(page) => append(page, defined, &mut values, |&x| x.into()),
                ColumnReader::DoubleColumnReader(page) => append(page, defined, &mut values, |&x| x),
                _ => Ok(()),
            }
            .map_err(unreadable)?;
        }
        if values.len() as i64 != reader.metadata().file_metadata().num_rows() {
            return Err(unreadable(ParquetError::General(format!("column `{}` has the wrong length", names[index]))));
        }
        Ok(values)
    };
    let first = variables.first().ok_or_else(|| Error::new("the file has no column of numbers"))?;
    let rows = column(*first)?.len();
    if rows == 0 {
        return Err(Error::new("the file has no draws"));
    }
    let (chains, iterations) = (roles.chain.map(column).transpose()?, roles.iteration.map(column).transpose()?);
    let label = |row: usize| {
        (chains.as_ref().map_or(0.0, |all| all[row]), iterations.as_ref().map_or(row as f64, |all| all[row]))
    };
    let arrangement = Arrangement::new(rows, label, |row| format!("row {}", row + 1))?;
    let spell = |name: &String| if name.ends_with(']') { canonical(name) } else { name.clone() };
    let mut part = arrangement.part(variables.iter().map(|&index| spell(&names[index])).collect());
    for (target, &index) in variables.iter().enumerate() {
        let values = column(index)?;
        for (row, chain, positions) in arrangement.pieces(0..rows) {
            part.chains[chain].column_mut(target)[positions.clone()].copy_from_slice(&values[row..][..positions.len()]);
        }
    }
    if !ignored.is_empty() {
        let ignored: Vec<_> = ignored.iter().map(|&index| &names[index]).collect();
        part.notes.push(format!("ignored {}, which are not plain numbers", listed(&ignored)));
    }
    Ok(part)
}

/// Appends one column of one row group to `values`, with NaN for each null.
fn append<T: DataType>(
    mut reader: ColumnReaderImpl<T>,
    defined: i16,
    values: &mut Vec<f64>,
    convert: impl Fn(&T::T) -> f64,
) -> Result<(), ParquetError> {
    let (mut levels, mut present) = (Vec::new(), Vec::new());
    while reader.read_records(1 << 14, Some(&mut levels), None, &mut present)?.0 > 0 {
        if levels.len() <= present.len() {
            values.extend(present.iter().map(&convert));
        } else {
            let mut present = present.iter();
            let value = |&level: &i16| if level == defined { present.next() } else { None };
            values.extend(levels.iter().map(value).map(|value| value.map_or(f64::NAN, &convert)));
        }
        levels.clear();
        present.clear();
    }
    Ok(())
}

pub fn write(target: &mut (dyn Write + Send), names: &[String], stretches: &[Stretch]) -> Result<(), ParquetError> {
    let labels = [(".chain", Physical::INT32), (".iteration", Physical::INT32)];
    let columns = labels.into_iter().chain(names.iter().map(|name| (name.as_str(), Physical::DOUBLE)));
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
        for stretch in stretches {
            if index < labels.len() {
                let label = |iteration| if index == 0 { stretch.chain as i32 } else { iteration as i32 };
                column.typed::<Int32Type>().write_batch(
                    &stretch.iterations().map(label).collect::<Vec<_>>(),
                    None,
                    None,
                )?;
            } else {
                column.typed::<DoubleType>().write_batch(stretch.rows.column(index - labels.len()), None, None)?;
            }
        }
        column.close()?;
        index += 1;
    }
    group.close()?;
    writer.close().map(drop)
}
