fn main() -> std::process::ExitCode {
    belay_hook::main()
}
