fn main() -> std::process::ExitCode {
    belay_mcp_client::bridge::main()
}
