//! What Python writes whenever it runs, and so is nobody's edit.

pub const BYTECODE_DIR: &str = "__pycache__";

pub fn is_bytecode(path: &[u8]) -> bool {
    let dir = path.rsplit(|&byte| byte == b'/').nth(1);
    path.ends_with(b".pyc") && dir == Some(BYTECODE_DIR.as_bytes())
}
