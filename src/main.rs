use std::process::ExitCode;

use clap::Parser;
use handback::cli::Cli;

fn main() -> ExitCode {
    #[cfg(target_env = "gnu")]
    give_memory_back();
    #[cfg(all(target_env = "gnu", target_feature = "crt-static"))]
    load_no_name_services();
    Cli::parse().run().unwrap_or_else(|error| {
        eprintln!("handback: {error:#}");
        ExitCode::from(2)
    })
}

/// Left alone, glibc learns from large messages, and then keeps up to 64 MiB for each thread.
#[cfg(target_env = "gnu")]
#[expect(unsafe_code, reason = "no safe call sets these")]
fn give_memory_back() {
    // SAFETY: all take plain numbers, and no other thread has started.
    unsafe {
        // Large enough for a 1920x1080 picture, which would otherwise be mapped afresh each frame.
        libc::mallopt(libc::M_MMAP_THRESHOLD, 8 << 20);
        libc::mallopt(libc::M_TRIM_THRESHOLD, 16 << 20);
        // Each thread that has encoded a picture would keep that much, in a heap of its own.
        libc::mallopt(libc::M_ARENA_MAX, 2);
    }
}

/// A static glibc would load the plug-ins that `/etc/nsswitch.conf` names, which are built for the
/// machine's own glibc and crash another. Since 2.34 it has these two built in.
#[cfg(all(target_env = "gnu", target_feature = "crt-static"))]
#[expect(unsafe_code, reason = "no safe call sets this")]
fn load_no_name_services() {
    use std::ffi::{c_char, c_int};
    unsafe extern "C" {
        fn __nss_configure_lookup(database: *const c_char, services: *const c_char) -> c_int;
    }
    // SAFETY: all are C strings that live for ever, and no other thread has started.
    unsafe {
        __nss_configure_lookup(c"hosts".as_ptr(), c"files dns".as_ptr());
        __nss_configure_lookup(c"passwd".as_ptr(), c"files".as_ptr());
    }
}
