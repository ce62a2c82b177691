//! A diagnosis as JSON.

use indexmap::IndexMap;
use serde::ser::{Serialize, SerializeMap, Serializer};

use super::Diagnosis;
use crate::support::number::Number;
use crate::verdict::Verdict;

impl Serialize for Diagnosis {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let variables = self.draws.names().iter().enumerate().map(|(index, name)| (name, VariableJson(self, index)));
        let reasons: Vec<_> = self.reasons().into_iter().map(|(_, reason)| reason).collect();
        let passing = self.caveats.iter().filter(|caveat| caveat.verdict() == Verdict::Pass);
        let (unchecked, others): (Vec<_>, Vec<_>) = passing.partition(|caveat| caveat.is_unchecked());
        let notes = self.notes.iter().map(ToString::to_string).chain(others.iter().map(ToString::to_string));
        let mut map = serializer.serialize_map(None)?;
        map.serialize_entry("chains", &self.draws.chains().len())?;
        map.serialize_entry("draws", &self.draws.length())?;
        map.serialize_entry("verdict", &self.verdict())?;
        map.serialize_entry("reasons", &reasons)?;
        map.serialize_entry("unchecked", &Vec::from_iter(unchecked.iter().map(ToString::to_string)))?;
        map.serialize_entry("notes", &Vec::from_iter(notes))?;
        map.serialize_entry("sampler", &self.sampler)?;
        map.serialize_entry("variables", &variables.collect::<IndexMap<_, _>>())?;
        map.end()
    }
}

struct VariableJson<'a>(&'a Diagnosis, usize);

impl Serialize for VariableJson<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let Self(diagnosis, index) = *self;
        let (summary, mut map) = (&diagnosis.summaries[index], serializer.serialize_map(None)?);
        for (key, value) in diagnosis.statistics(index) {
            map.serialize_entry(key, &Number(value))?;
        }
        map.serialize_entry("distinct", &Some(summary.distinct).filter(|&count| count > 0))?;
        if let Some(extras) = diagnosis.extras.get(index) {
            map.serialize_entry("geweke", &extras.geweke)?;
        }
        if let Some(reason) = &summary.undefined {
            map.serialize_entry("undefined", reason)?;
        }
        let capped = diagnosis.capped(index);
        if !capped.is_empty() {
            map.serialize_entry("capped", &capped)?;
        }
        map.end()
    }
}
