//! The command that an agent's hooks run inside the sandbox.
