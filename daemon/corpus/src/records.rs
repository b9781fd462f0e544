//! Records, and the objects that they name.
//!
//! They are walked as JSON, so that a field that a later release adds travels with the rest.

use belay_journal::record::TraceRecord;
use belay_snapshot::Id;
use serde_json::{Map, Value};

use crate::{Body, Error, Result};

pub(crate) const SNAPSHOT: &str = "$snapshot";
pub(crate) const CONTENT: &str = "$content";

/// The fields that name a snapshot. Any other name of an object is a content's.
pub(crate) const SNAPSHOT_FIELDS: [&str; 4] = ["before", "after", "snapshot", "intended"];

/// Visits every object in `value`, outermost first.
pub fn each_object<E>(
    value: &mut Value,
    visit: &mut impl FnMut(&mut Map<String, Value>) -> Result<(), E>,
) -> Result<(), E> {
    match value {
        Value::Array(items) => items.iter_mut().try_for_each(|it| each_object(it, visit)),
        Value::Object(fields) => {
            visit(fields)?;
            (fields.values_mut()).try_for_each(|it| each_object(it, visit))
        }
        _ => Ok(()),
    }
}

/// A name that only says which kind of object it is, and its index.
fn token(kind: u8, index: usize) -> Id {
    let mut id = [kind; 32];
    id[..8].copy_from_slice(&(index as u64).to_le_bytes());
    Id(id)
}

fn index_of(kind: u8, id: Id) -> Option<usize> {
    let index = u64::from_le_bytes(*id.0.first_chunk()?).try_into().ok()?;
    (token(kind, index) == id).then_some(index)
}

impl Body {
    /// The records, with names that only [`Self::content`] understands.
    pub fn read_records(&self) -> Result<Vec<TraceRecord>> {
        let tokens = |kind, count| Vec::from_iter((0..count).map(|index| token(kind, index)));
        let (snapshots, contents) = (self.snapshots.len(), self.contents.len());
        self.resolve(&tokens(b's', snapshots), &tokens(b'c', contents))
    }

    pub fn content(&self, id: Id) -> Option<&[u8]> {
        self.contents.get(index_of(b'c', id)?).map(Vec::as_slice)
    }

    pub(crate) fn resolve(&self, snapshots: &[Id], contents: &[Id]) -> Result<Vec<TraceRecord>> {
        let known: std::collections::HashSet<_> = snapshots.iter().collect();
        let resolve = |record: &Value| {
            let mut record = record.clone();
            each_object(&mut record, &mut |fields| {
                for value in fields.values_mut() {
                    for (key, ids) in [(SNAPSHOT, snapshots), (CONTENT, contents)] {
                        if let Some(index) = value.get(key) {
                            let id = index
                                .as_u64()
                                .and_then(|it| ids.get(usize::try_from(it).ok()?));
                            let id = id.ok_or_else(|| Error::damaged("an object is missing"))?;
                            *value = id.to_string().into();
                        }
                    }
                }
                Ok::<_, Error>(())
            })?;
            let record: TraceRecord = serde_json::from_value(record).map_err(Error::damaged)?;
            // A content that was taken for a directory would not have had its names checked. Serde
            // reads a struct from a list too, so this looks at the record as it was understood.
            let mut understood = serde_json::to_value(&record).map_err(Error::damaged)?;
            each_object(&mut understood, &mut |fields| {
                let mut named = (SNAPSHOT_FIELDS.iter()).filter_map(|it| fields.get(*it)?.as_str());
                match named.all(|id| id.parse().is_ok_and(|id: Id| known.contains(&id))) {
                    true => Ok(()),
                    false => Err(Error::damaged("a record names a snapshot that it lacks")),
                }
            })?;
            Ok(record)
        };
        self.records.iter().map(resolve).collect()
    }
}
