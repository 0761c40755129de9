//! What a session's process gives up, for itself and for all that it starts. A kernel is native
//! code of the client's choosing, so the process counts as the client's.

use crate::control::{Access, Terms};
use landlock::{ABI, Access as _, AccessFs, AccessNet, RulesetStatus, Scope, path_beneath_rules};
use landlock::{Ruleset, RulesetAttr, RulesetCreatedAttr};
use libc::*;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use rustix::thread::{CapabilitySet, CapabilitySets, set_capabilities};
use seccompiler::{BpfProgram, SeccompAction, SeccompFilter, SeccompRule};
use seccompiler::{SeccompCmpArgLen, SeccompCmpOp, SeccompCondition};
use std::collections::BTreeMap;
use std::error::Error;
use std::io;

/// Memory beyond the session's buffers: stacks, code, transfers on their way, and the compiler.
const HEADROOM: u64 = 2 << 30;

/// Address space that each of the CPU device's threads reserves for its stack and its arenas.
const PER_THREAD: u64 = 64 << 20;

/// The system calls that are allowed whatever their arguments. Landlock judges those on files.
#[rustfmt::skip]
const ALLOWED: &[c_long] = &[
    // Memory
    SYS_brk, SYS_mmap, SYS_munmap, SYS_mremap, SYS_mprotect, SYS_madvise, SYS_msync, SYS_mincore,
    SYS_mlock, SYS_munlock, SYS_memfd_create, SYS_membarrier, SYS_mbind, SYS_get_mempolicy,
    SYS_set_mempolicy,
    // Descriptors
    SYS_read, SYS_readv, SYS_pread64, SYS_write, SYS_writev, SYS_pwrite64, SYS_lseek, SYS_close,
    SYS_close_range, SYS_dup, SYS_dup2, SYS_dup3, SYS_fcntl, SYS_ioctl, SYS_pipe, SYS_pipe2,
    SYS_poll, SYS_ppoll, SYS_select, SYS_pselect6, SYS_epoll_create1, SYS_epoll_ctl, SYS_epoll_wait,
    SYS_epoll_pwait, SYS_eventfd2, SYS_flock, SYS_fsync, SYS_fdatasync, SYS_ftruncate,
    SYS_fallocate, SYS_recvfrom, SYS_recvmsg, SYS_sendmsg, SYS_shutdown, SYS_setsockopt,
    SYS_getsockopt,
    // Files
    SYS_open, SYS_openat, SYS_stat, SYS_lstat, SYS_fstat, SYS_newfstatat, SYS_statx, SYS_statfs,
    SYS_fstatfs, SYS_access, SYS_faccessat, SYS_faccessat2, SYS_readlink, SYS_readlinkat,
    SYS_getdents64, SYS_getcwd, SYS_chdir, SYS_fchdir, SYS_mkdir, SYS_mkdirat, SYS_rmdir,
    SYS_unlink, SYS_unlinkat, SYS_rename, SYS_renameat, SYS_renameat2, SYS_umask,
    // Threads, processes and signals
    SYS_vfork, SYS_execve, SYS_exit, SYS_exit_group, SYS_wait4, SYS_waitid, SYS_kill, SYS_tgkill,
    SYS_futex, SYS_set_robust_list, SYS_set_tid_address, SYS_rseq, SYS_arch_prctl, SYS_prctl,
    SYS_setpgid, SYS_rt_sigaction, SYS_rt_sigprocmask, SYS_rt_sigreturn, SYS_sigaltstack,
    SYS_restart_syscall, SYS_sched_yield, SYS_sched_getaffinity, SYS_sched_setaffinity,
    SYS_sched_getparam, SYS_sched_getscheduler, SYS_sched_get_priority_min,
    SYS_sched_get_priority_max,
    // Facts and time
    SYS_getpid, SYS_getppid, SYS_gettid, SYS_getuid, SYS_geteuid, SYS_getgid, SYS_getegid,
    SYS_getcpu, SYS_getrandom, SYS_getrlimit, SYS_getrusage, SYS_getpriority, SYS_sysinfo,
    SYS_uname, SYS_times, SYS_time, SYS_gettimeofday, SYS_clock_gettime, SYS_clock_getres,
    SYS_nanosleep, SYS_clock_nanosleep,
];

const NAMESPACES: c_int = CLONE_NEWUSER | CLONE_NEWNS | CLONE_NEWNET | CLONE_NEWPID;

/// The system calls that are allowed if these bits of this argument have this value.
const CONDITIONAL: &[(c_long, u8, u64, u64)] = &[
    (SYS_clone, 0, NAMESPACES as u64, 0),
    (SYS_prlimit64, 0, u32::MAX as u64, 0),
    // A datagram socket could send to any path.
    (SYS_socketpair, 1, 0xf, SOCK_STREAM as u64),
    // Only on an open file, as Landlock does not judge it.
    (SYS_utimensat, 1, u64::MAX, 0),
    (SYS_sendto, 5, u32::MAX as u64, 0),
];

/// Must be called while the process has one thread.
pub(super) fn apply(terms: &Terms) -> io::Result<()> {
    rustix::process::setsid()?;
    let threads = std::thread::available_parallelism()?.get() as u64;
    limit(Resource::Data, terms.memory.saturating_add(HEADROOM + threads * PER_THREAD))?;
    limit(Resource::Core, 0)?;
    let Some(access) = &terms.access else { return Ok(()) };
    let none = CapabilitySet::empty();
    set_capabilities(None, CapabilitySets { effective: none, permitted: none, inheritable: none })?;
    restrict_files(access).and_then(|()| restrict_calls()).map_err(|error| {
        io::Error::other(format!("cannot confine a session: {error}; see --unconfined"))
    })
}

fn limit(resource: Resource, most: u64) -> io::Result<()> {
    let most = Some(getrlimit(resource).current.map_or(most, |current| current.min(most)));
    Ok(setrlimit(resource, Rlimit { current: most, maximum: most })?)
}

fn restrict_files(access: &Access) -> Result<(), Box<dyn Error>> {
    let abi = ABI::V6;
    let nodes = AccessFs::MakeSym | AccessFs::MakeChar | AccessFs::MakeBlock | AccessFs::MakeFifo;
    let status = Ruleset::default()
        .handle_access(AccessFs::from_all(abi))?
        .handle_access(AccessNet::from_all(abi))?
        .scope(Scope::from_all(abi))?
        .create()?
        .add_rules(path_beneath_rules(&access.read, AccessFs::from_read(abi)))?
        .add_rules(path_beneath_rules(&access.write, AccessFs::from_all(abi) & !nodes))?
        .restrict_self()?;
    match status.ruleset {
        RulesetStatus::NotEnforced => Err("this kernel has no Landlock".into()),
        _ => Ok(()),
    }
}

/// Any other call fails as if the kernel lacked it, which makes the C library try an older one.
fn restrict_calls() -> Result<(), Box<dyn Error>> {
    let mut rules: BTreeMap<_, _> = ALLOWED.iter().map(|call| (*call, Vec::new())).collect();
    for &(call, argument, mask, value) in CONDITIONAL {
        let (width, test) = (SeccompCmpArgLen::Qword, SeccompCmpOp::MaskedEq(mask));
        let condition = SeccompCondition::new(argument, width, test, value)?;
        rules.insert(call, vec![SeccompRule::new(vec![condition])?]);
    }
    let (refuse, machine) = (SeccompAction::Errno(ENOSYS as u32), std::env::consts::ARCH);
    let filter = SeccompFilter::new(rules, refuse, SeccompAction::Allow, machine.try_into()?)?;
    Ok(seccompiler::apply_filter(&BpfProgram::try_from(filter)?)?)
}
