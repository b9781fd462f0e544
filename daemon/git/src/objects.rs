//! Commits, trees and blobs, loose or packed, as laid down in gitformat-pack(5).

use std::{cell::RefCell, collections::HashMap, rc::Rc};

use bstr::ByteSlice;
use miniz_oxide::inflate::decompress_to_vec_zlib_with_limit as inflate;

use crate::{Oid, index::varint};

/// A larger object counts as unreadable.
const MAX_OBJECT_BYTES: usize = 32 << 20;
/// Git's own limit on a chain of deltas.
const MAX_DELTA_DEPTH: usize = 4095;
/// What may be inflated and patched together to arrive at one object.
const MAX_WORK_BYTES: usize = 512 << 20;
const INDEX_HEADER: &[u8] = b"\xfftOc\0\0\0\x02";
const NAMES_START: u64 = 8 + 256 * 4;
const OFFSET_DELTA: u8 = 6;
const NAMED_DELTA: u8 = 7;

/// A repository's `objects` directory.
pub trait ObjectFiles {
    /// Up to `length` bytes of a file, from `offset` on.
    fn read_at(&self, path: &str, offset: u64, length: usize) -> Option<Vec<u8>>;

    fn list(&self, directory: &str) -> Vec<String>;
}

type Tree = HashMap<Vec<u8>, Oid>;

/// Alternates and promised objects are not followed.
pub struct Objects<F> {
    files: F,
    /// Their paths, less the extension.
    packs: Vec<String>,
    /// By the id of the tree, or of its commit.
    trees: RefCell<HashMap<Oid, Option<Rc<Tree>>>>,
}

impl<F: ObjectFiles> Objects<F> {
    pub fn new(files: F) -> Self {
        let stem = |name: String| Some(format!("pack/{}", name.strip_suffix(".idx")?));
        Self {
            packs: files.list("pack").into_iter().filter_map(stem).collect(),
            files,
            trees: RefCell::default(),
        }
    }

    pub fn has(&self, oid: &Oid) -> bool {
        self.files.read_at(&loose_path(oid), 0, 0).is_some()
            || self.packs.iter().any(|pack| self.find(pack, oid).is_some())
    }

    /// An object's content, whatever its type.
    pub fn read(&self, oid: &Oid) -> Option<Vec<u8>> {
        if let Some(loose) = self.files.read_at(&loose_path(oid), 0, MAX_OBJECT_BYTES) {
            let mut object = inflate(&loose, MAX_OBJECT_BYTES).ok()?;
            return Some(object.split_off(object.find_byte(0)? + 1));
        }
        (self.packs.iter())
            .find_map(|pack| self.unpack(pack, self.find(pack, oid)?, oid.bytes().len()))
    }

    pub fn parents(&self, commit: &Oid) -> Option<Vec<Oid>> {
        let commit = self.read(commit)?;
        let lines = commit
            .lines()
            .skip(1)
            .map_while(|line| line.strip_prefix(b"parent "));
        lines.map(Oid::parse).collect()
    }

    /// What a commit has at a path. The outer `None` says that an object could not be read.
    pub fn at(&self, commit: &Oid, path: &[u8]) -> Option<Option<Oid>> {
        let mut found = commit.clone();
        for (depth, name) in path.split_str("/").enumerate() {
            match self.tree(&found, depth == 0)?.get(name) {
                Some(entry) => found = entry.clone(),
                None => return Some(None),
            }
        }
        Some(Some(found))
    }

    fn tree(&self, oid: &Oid, of_commit: bool) -> Option<Rc<Tree>> {
        let parse = || {
            let mut object = self.read(oid)?;
            if of_commit {
                object = self.read(&Oid::parse(object.lines().next()?.strip_prefix(b"tree ")?)?)?;
            }
            let (mut tree, mut rest) = (Tree::new(), &object[..]);
            while let Some((heading, after)) = rest.split_once_str("\0") {
                let (entry, after) = after.split_at_checked(oid.bytes().len())?;
                tree.insert(
                    heading.split_once_str(" ")?.1.into(),
                    Oid::from_bytes(entry),
                );
                rest = after;
            }
            Some(Rc::new(tree))
        };
        (self.trees.borrow_mut().entry(oid.clone()))
            .or_insert_with(parse)
            .clone()
    }

    /// An object's offset in a pack.
    fn find(&self, pack: &str, oid: &Oid) -> Option<u64> {
        let (index, name) = (format!("{pack}.idx"), oid.bytes());
        let read = |offset, length| {
            (self.files.read_at(&index, offset, length)).filter(|it| it.len() == length)
        };
        let number = |bytes: &[u8]| {
            bytes
                .iter()
                .fold(0, |sum, &byte| sum << 8 | u64::from(byte))
        };
        let head = read(0, NAMES_START as usize)?;
        let fanout = head.strip_prefix(INDEX_HEADER)?;
        let up_to = |byte: u8| number(&fanout[usize::from(byte) * 4..][..4]);
        let (first, count, width) = (
            name[0].checked_sub(1).map_or(0, up_to),
            up_to(255),
            name.len() as u64,
        );
        let length = usize::try_from(up_to(name[0]).checked_sub(first)? * width).ok();
        let names = read(
            NAMES_START + first * width,
            length.filter(|&it| it <= MAX_OBJECT_BYTES)?,
        )?;
        let position = first + names.chunks(name.len()).position(|it| it == name)? as u64;
        let offsets = NAMES_START + count * (width + 4);
        match number(&read(offsets + position * 4, 4)?) {
            small @ ..0x8000_0000 => Some(small),
            large => Some(number(&read(
                offsets + count * 4 + (large - 0x8000_0000) * 8,
                8,
            )?)),
        }
    }

    fn unpack(&self, pack: &str, mut offset: u64, width: usize) -> Option<Vec<u8>> {
        let (file, mut chain, mut allowance) = (format!("{pack}.pack"), Vec::new(), MAX_WORK_BYTES);
        loop {
            let header = self.files.read_at(&file, offset, 64)?;
            let (&first, mut rest) = header.split_first()?;
            let high = if first & 0x80 == 0 {
                0
            } else {
                size(&mut rest)?
            };
            let length = high.checked_mul(16)? | usize::from(first & 15);
            let base = match first >> 4 & 7 {
                OFFSET_DELTA => Some(offset.checked_sub(varint(&mut rest)? as u64)?),
                NAMED_DELTA => Some(self.find(pack, &Oid::from_bytes(rest.split_off(..width)?))?),
                _ => None,
            };
            if length > MAX_OBJECT_BYTES || chain.len() > MAX_DELTA_DEPTH {
                return None;
            }
            allowance = allowance.checked_sub(length)?;
            // A pack does not say how long the compressed data is, and deflate adds less than this.
            let start = offset.checked_add((header.len() - rest.len()) as u64)?;
            let deflated = self
                .files
                .read_at(&file, start, length + length / 4 + 512)?;
            chain.push(inflate(&deflated, length + 1).ok()?);
            let Some(base) = base else { break };
            offset = base;
        }
        let mut object = chain.pop()?;
        while let Some(delta) = chain.pop() {
            object = patch(&object, &delta)?;
            allowance = allowance.checked_sub(object.len())?;
        }
        Some(object)
    }
}

fn loose_path(oid: &Oid) -> String {
    let hex = oid.to_string();
    format!("{}/{}", &hex[..2], &hex[2..])
}

fn size(bytes: &mut &[u8]) -> Option<usize> {
    let mut value = 0;
    for shift in (0..35).step_by(7) {
        let byte = *bytes.split_off_first()?;
        value |= u64::from(byte & 0x7f) << shift;
        if byte & 0x80 == 0 {
            return value.try_into().ok();
        }
    }
    None
}

fn patch(base: &[u8], mut delta: &[u8]) -> Option<Vec<u8>> {
    let (from, to) = (size(&mut delta)?, size(&mut delta)?);
    if from != base.len() || to > MAX_OBJECT_BYTES {
        return None;
    }
    let mut object = Vec::new();
    while let Some(&instruction) = delta.split_off_first() {
        // Its low bits say which bytes of an offset, and then of a length, follow it.
        let mut operand = |bits: std::ops::Range<u8>| {
            let present = bits
                .enumerate()
                .filter(|(_, bit)| instruction >> bit & 1 == 1);
            (present.map(|(place, _)| Some(usize::from(*delta.split_off_first()?) << (8 * place))))
                .sum::<Option<usize>>()
        };
        object.extend_from_slice(match instruction {
            0x80.. => {
                let (start, length) = (operand(0..4)?, operand(4..7)?);
                base.get(start..)?
                    .get(..if length == 0 { 0x10000 } else { length })?
            }
            length => delta.split_off(..usize::from(length))?,
        });
        if object.len() > to {
            return None;
        }
    }
    (object.len() == to).then_some(object)
}
