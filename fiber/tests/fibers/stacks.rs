//! Stacks: their guards, their limits and their memory, with guard regions and without.

#![cfg(target_os = "linux")]

use std::hint::black_box;
use std::os::unix::process::ExitStatusExt;
use std::ptr;
use std::time::Duration;

use shiftwork_fiber::{self as fiber, Builder, Child, SpawnError, WaitError};

use crate::support::{alone, in_loop, in_own_process, status};

const MADV_GUARD_INSTALL: i32 = 102;

fn kernel_has_guard_regions() -> bool {
    // SAFETY: the range is empty, so the kernel only checks that it knows the advice.
    unsafe { libc::madvise(ptr::null_mut(), 0, MADV_GUARD_INSTALL) == 0 }
}

/// Makes the kernel answer as one before 6.13 would, to this thread and those that it starts.
fn forget_guard_regions() {
    use libc::{BPF_ABS, BPF_JEQ, BPF_JMP, BPF_LD, BPF_RET, BPF_W};
    let step = |code: u32, k: u32, jf| libc::sock_filter { code: code as u16, jt: 0, jf, k };
    let third_argument = if cfg!(target_endian = "little") { 32 } else { 36 };
    let mut filter = [
        step(BPF_LD | BPF_W | BPF_ABS, 0, 0),
        step(BPF_JMP | BPF_JEQ, libc::SYS_madvise as u32, 3),
        step(BPF_LD | BPF_W | BPF_ABS, third_argument, 0),
        step(BPF_JMP | BPF_JEQ, MADV_GUARD_INSTALL as u32, 1),
        step(BPF_RET, libc::SECCOMP_RET_ERRNO | libc::EINVAL as u32, 0),
        step(BPF_RET, libc::SECCOMP_RET_ALLOW, 0),
    ];
    let program = libc::sock_fprog { len: filter.len() as u16, filter: filter.as_mut_ptr() };
    // SAFETY: the program outlives the call, which copies it.
    unsafe {
        libc::prctl(libc::PR_SET_NO_NEW_PRIVS, 1usize, 0usize, 0usize, 0usize);
        libc::prctl(libc::PR_SET_SECCOMP, libc::SECCOMP_MODE_FILTER as usize, &raw const program);
    }
    assert!(!kernel_has_guard_regions());
}

fn set_limit(resource: i32, value: usize) {
    let limit = libc::rlimit { rlim_cur: value as _, rlim_max: value as _ };
    // SAFETY: the pointer is to one `rlimit`.
    assert_eq!(unsafe { libc::setrlimit(resource as _, &raw const limit) }, 0);
}

fn kibibytes(name: &str) -> usize {
    status("/proc/self/status", name)
}

/// Spawns fibers until that fails. Then all of them must still work, and spawning must work again.
fn spawn_to_the_limit() -> (usize, SpawnError) {
    let mut children = Vec::with_capacity(1 << 20);
    let error = loop {
        match fiber::spawn(fiber::park) {
            Ok(child) => children.push(child),
            Err(error) => break error,
        }
    };
    let count = children.len();
    fiber::yield_now().unwrap();
    finish(children);
    assert_eq!(fiber::spawn(|| 7).unwrap().join().unwrap(), 7);
    (count, error)
}

fn finish(parked: Vec<Child<Result<(), WaitError>>>) {
    parked.iter().for_each(|child| child.fiber().wake());
    parked.into_iter().for_each(|child| child.join().unwrap().unwrap());
}

/// With 32 bits, the address space runs out first.
#[cfg(target_pointer_width = "64")]
#[test]
fn without_guard_regions_spawn_names_the_mapping_limit_and_the_others_go_on() {
    let limit = std::fs::read_to_string("/proc/sys/vm/max_map_count").unwrap();
    let limit: usize = limit.trim().parse().unwrap();
    if limit > 1 << 18 {
        return eprintln!("skipped: reaching {limit} mappings would take gigabytes");
    }
    alone(move || {
        forget_guard_regions();
        let (count, error) = in_loop(spawn_to_the_limit);
        assert!((limit * 2 / 5..limit / 2).contains(&count), "{count} fibers");
        assert!(matches!(error, SpawnError::MappingLimit { limit: named, .. } if named == limit));
        assert!(error.to_string().contains("vm.max_map_count"));
    });
}

#[test]
fn out_of_address_space_spawn_names_the_limit_and_the_others_go_on() {
    alone(|| {
        let (count, error) = in_loop(|| {
            set_limit(libc::RLIMIT_AS as _, (kibibytes("VmSize") << 10) + (200 << 20));
            spawn_to_the_limit()
        });
        assert!(count > 100, "{count} fibers");
        assert!(matches!(error, SpawnError::NoStack { .. }));
        assert!(error.to_string().contains("ulimit -v"));
    });
}

#[test]
fn any_stack_size_works_or_is_an_error() {
    in_loop(|| {
        let spawn = |size| Builder::new().stack_size(size).spawn(|| black_box([7; 4096])[0]);
        for size in [0, 1, 100_000, 64 << 20] {
            assert_eq!(spawn(size).unwrap().join().unwrap(), 7);
        }
        // A quarter of a 32-bit address space can be mapped.
        for size in [usize::MAX / if usize::BITS < 64 { 2 } else { 4 }, usize::MAX] {
            assert!(matches!(spawn(size), Err(SpawnError::NoStack { .. })));
        }
    });
}

#[test]
fn a_backtrace_fits_on_the_smallest_stack() {
    in_loop(|| {
        let trace = || std::backtrace::Backtrace::force_capture().to_string();
        let trace = Builder::new().stack_size(0).spawn(trace).unwrap().join().unwrap();
        assert!(trace.contains("shiftwork_fiber::"), "{trace}");
    });
}

#[test]
fn a_hundred_thousand_fibers_take_nine_kibibytes_each_and_give_them_back() {
    const FIBERS: usize = 100_000;
    if usize::BITS < 64 {
        return eprintln!("skipped: a 32-bit address space holds about 12,000 stacks");
    }
    if !kernel_has_guard_regions() {
        return eprintln!("skipped: this kernel has no guard regions");
    }
    alone(|| {
        in_loop(|| {
            let memory = || kibibytes("VmRSS") + kibibytes("VmPTE");
            let before = memory();
            let children: Vec<_> =
                (0..FIBERS).map(|_| fiber::spawn(fiber::park).unwrap()).collect();
            fiber::yield_now().unwrap();
            assert_eq!(fiber::fibers().len(), FIBERS + 1);
            let peak = memory() - before;
            println!("{:.2} KiB for each fiber", peak as f64 / FIBERS as f64);
            assert!(peak <= 9 * FIBERS);
            finish(children);
            // The loop gives memory back when it has nothing else to do. The allocator keeps some.
            while memory().saturating_sub(before) > peak / 20 {
                fiber::sleep(Duration::from_millis(20)).unwrap();
            }
        });
    });
}

/// Overflows a stack that has live neighbours, and prints how far down each frame is.
fn overflow() {
    fn descend(top: usize) -> usize {
        let frame = black_box([0u8; 1024]);
        let depth = top - frame.as_ptr().addr();
        eprintln!("{depth}");
        // Without a guard, this returns after trampling the stacks below.
        if depth > 1 << 20 { depth } else { black_box(descend(top)) + usize::from(frame[0]) }
    }
    set_limit(libc::RLIMIT_CORE as _, 0);
    in_loop(|| {
        let body = || fiber::park().map(|()| descend(ptr::from_mut(black_box(&mut 0u8)).addr()));
        let children: Vec<_> = (0..20).map(|_| fiber::spawn_now(body).unwrap()).collect();
        children[10].fiber().wake();
        fiber::yield_now().unwrap();
    });
}

fn assert_overflow_stops_at_the_guard(prepare: fn()) {
    let output = in_own_process(move || {
        prepare();
        overflow();
    });
    assert_eq!(output.status.signal(), Some(libc::SIGSEGV));
    let depths = String::from_utf8(output.stderr).unwrap();
    let deepest = depths.lines().filter_map(|line| line.parse::<usize>().ok()).max().unwrap();
    assert!((240 << 10..256 << 10).contains(&deepest), "it got {deepest} bytes down");
}

#[test]
fn an_overflow_hits_the_guard_and_no_neighbour() {
    assert_overflow_stops_at_the_guard(|| ());
}

#[test]
fn without_guard_regions_an_overflow_hits_the_guard_and_no_neighbour() {
    assert_overflow_stops_at_the_guard(forget_guard_regions);
}
