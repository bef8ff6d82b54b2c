use std::process::ExitCode;

use clap::Parser;
use handback::cli::Cli;

fn main() -> ExitCode {
    #[cfg(target_env = "gnu")]
    give_memory_back();
    Cli::parse().run().unwrap_or_else(|error| {
        eprintln!("handback: {error:#}");
        ExitCode::from(2)
    })
}

/// Left alone, glibc learns from large messages, and then keeps up to 64 MiB for each thread.
#[cfg(target_env = "gnu")]
#[expect(unsafe_code, reason = "no safe call sets these")]
fn give_memory_back() {
    // SAFETY: both take plain numbers, and no other thread has started.
    unsafe {
        // Large enough for a 1920x1080 picture, which would otherwise be mapped afresh each frame.
        libc::mallopt(libc::M_MMAP_THRESHOLD, 8 << 20);
        libc::mallopt(libc::M_TRIM_THRESHOLD, 16 << 20);
    }
}
