//! A git pack, entered at its first byte through an index that is in order.
#![cfg_attr(fuzzing, no_main)]

use belay_git::{ObjectFiles, Objects, Oid};

struct Pack<'a>(&'a [u8]);

impl ObjectFiles for Pack<'_> {
    fn read_at(&self, path: &str, offset: u64, length: usize) -> Option<Vec<u8>> {
        let index = [
            &b"\xfftOc\0\0\0\x02"[..],
            &[0, 0, 0, 1].repeat(256),
            &[0; 28],
        ]
        .concat();
        let file = match path {
            "pack/p.idx" => &index,
            "pack/p.pack" => self.0,
            _ => return None,
        };
        let rest = file.get(offset as usize..)?;
        Some(rest[..length.min(rest.len())].into())
    }

    fn list(&self, _: &str) -> Vec<String> {
        vec!["p.idx".into()]
    }
}

fn check(data: &[u8]) {
    let (objects, oid) = (Objects::new(Pack(data)), Oid::parse(&[b'0'; 40]).unwrap());
    assert!(objects.has(&oid));
    let (parents, entry) = (objects.parents(&oid), objects.at(&oid, b"a/b"));
    assert!(objects.read(&oid).is_some() || (parents.is_none() && entry.is_none()));
}

belay_fuzz::target!(check);
