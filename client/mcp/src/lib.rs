//! Belay's own MCP tools, and installing the proxy in a client's configuration.
