fn main() -> std::process::ExitCode {
    belay_classifier::main()
}
