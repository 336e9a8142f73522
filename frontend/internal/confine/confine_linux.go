package confine

import (
	"fmt"
	"os"
	"path/filepath"

	seccomp "github.com/elastic/go-seccomp-bpf"
	"github.com/landlock-lsm/go-landlock/landlock"
	ll "github.com/landlock-lsm/go-landlock/landlock/syscall"
	"golang.org/x/sys/unix"
)

// allowedCalls are those that Go's runtime and a server with open sockets need.
// None takes a path, so files and programs are out of reach on any kernel.
var allowedCalls = []string{
	"read", "write", "futex", "epoll_pwait", "nanosleep", "sched_yield", "writev", "pread64", "close", "fstat",
	"mmap", "munmap", "madvise", "mprotect", "brk", "mincore",
	"rt_sigaction", "rt_sigprocmask", "rt_sigreturn", "sigaltstack", "restart_syscall",
	"getpid", "gettid", "sched_getaffinity", "set_robust_list", "rseq", "exit", "exit_group",
	"clock_gettime", "clock_nanosleep", "gettimeofday", "getrandom",
	"epoll_create1", "epoll_ctl", "eventfd2",
	"accept4", "connect", "getsockname", "getpeername", "getsockopt", "setsockopt", "shutdown",
}

func restrict(socket string) error {
	// Landlock adds what seccomp cannot judge: the address that a socket connects to.
	if err := landlock.V11.BestEffort().Restrict(landlock.PathAccess(ll.AccessFSResolveUnix, filepath.Dir(socket))); err != nil {
		return fmt.Errorf("landlock: %w", err)
	}
	when := func(call string, argument uint32, operation seccomp.Operation, value int) seccomp.NameWithConditions {
		return seccomp.NameWithConditions{Name: call, Conditions: seccomp.ArgumentConditions{{Argument: argument, Operation: operation, Value: uint64(value)}}}
	}
	allow := func(conditional seccomp.NameWithConditions) seccomp.SyscallGroup {
		return seccomp.SyscallGroup{Action: seccomp.ActionAllow, NamesWithCondtions: []seccomp.NameWithConditions{conditional}}
	}
	err := seccomp.LoadFilter(seccomp.Filter{NoNewPrivs: true, Flag: seccomp.FilterFlagTSync, Policy: seccomp.Policy{
		DefaultAction: seccomp.ActionErrno,
		Syscalls: []seccomp.SyscallGroup{
			{Action: seccomp.ActionAllow, Names: allowedCalls},
			allow(when("socket", 0, seccomp.Equal, unix.AF_UNIX)),
			allow(when("clone", 0, seccomp.BitsSet, unix.CLONE_THREAD)),
			allow(when("tgkill", 0, seccomp.Equal, os.Getpid())),
			// Later commands include F_SETOWN, which signals another process.
			allow(when("fcntl", 1, seccomp.LessOrEqual, unix.F_SETFL)),
			// Its flags cannot be read here. Told that it does not exist, a C library uses clone.
			{Action: seccomp.ActionErrno | seccomp.Action(unix.ENOSYS), Names: []string{"clone3"}},
		},
	}})
	if err != nil {
		return fmt.Errorf("seccomp: %w", err)
	}
	return nil
}

// describe names the mechanism, and what it cannot deny that no trial would show.
func describe() (mechanism string, unenforced []string) {
	version, err := ll.LandlockGetABIVersion()
	if err != nil {
		mechanism = "seccomp"
	} else {
		mechanism = fmt.Sprintf("seccomp with Landlock ABI %d", version)
	}
	if err != nil || version < 4 {
		unenforced = append(unenforced, "reconnecting an HTTP client's socket to another address")
	}
	return mechanism, unenforced
}
