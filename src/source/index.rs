use crate::{
    artifact::{Kind, Located},
    error::Result,
    inputs::Inputs,
};
use std::path::Path;
pub struct Entry {
    pub leaf: String,
    pub located: Located,
}
pub struct Index {
    pub entries: Vec<Entry>,
}
impl Index {
    pub fn scan(root: &Path, inputs: &Inputs) -> Result<Self> {
        let mut entries = Vec::new();
        for kind in Kind::ALL {
            for dir in inputs.list(&root.join(kind.plural()))? {
                entries.push(Entry {
                    leaf: dir.file_name().unwrap().to_string_lossy().into(),
                    located: Located::read_dir(kind, &dir, inputs)?,
                });
            }
        }
        Ok(Self { entries })
    }
    pub fn of_kind(&self, kind: Kind) -> impl Iterator<Item = &Entry> {
        self.entries.iter().filter(move |e| e.located.artifact.kind() == kind)
    }
    pub fn find(&self, kind: Kind, leaf: &str) -> Option<&Entry> {
        self.of_kind(kind).find(|e| e.leaf == leaf)
    }
}
