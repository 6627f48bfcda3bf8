//! The comparison and replay tool.

fn main() -> std::process::ExitCode {
    shiftwork_bench::Suite::standard().main()
}
