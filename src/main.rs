fn main() -> std::process::ExitCode {
    umbel::main(std::env::args_os().collect())
}
