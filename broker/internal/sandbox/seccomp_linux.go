package sandbox

import (
	"encoding/binary"
	"fmt"
	"runtime"

	"github.com/elastic/go-seccomp-bpf/arch"
	"golang.org/x/net/bpf"
	"golang.org/x/sys/unix"

	profiles "devrunner/sandboxprofiles"
)

// Offsets in the kernel's seccomp_data. The argument's is that of its low half, on a little-endian processor.
const (
	callOffset     = 0
	archOffset     = 4
	argumentOffset = 16
)

// socketFamilies are those that a network namespace confines. AF_VSOCK, for one, is not.
var socketFamilies = []uint32{unix.AF_UNIX, unix.AF_INET, unix.AF_INET6, unix.AF_NETLINK}

// compileFilter returns the seccomp program in the form that bubblewrap loads.
func compileFilter(profile profiles.Linux) ([]byte, error) {
	native, err := arch.GetInfo("")
	if err != nil || runtime.GOARCH != "amd64" && runtime.GOARCH != "arm64" {
		return nil, fmt.Errorf("there is no system-call filter for %s", runtime.GOARCH)
	}
	allow := bpf.RetConstant{Val: unix.SECCOMP_RET_ALLOW}
	fail := func(errno unix.Errno) bpf.Instruction {
		return bpf.RetConstant{Val: unix.SECCOMP_RET_ERRNO | uint32(errno)}
	}
	program := []bpf.Instruction{
		// A foreign calling convention numbers its calls differently, and would pass every rule.
		bpf.LoadAbsolute{Off: archOffset, Size: 4},
		bpf.JumpIf{Cond: bpf.JumpEqual, Val: uint32(native.ID), SkipTrue: 1},
		bpf.RetConstant{Val: unix.SECCOMP_RET_KILL_PROCESS},
		bpf.LoadAbsolute{Off: callOffset, Size: 4},
		bpf.JumpIf{Cond: bpf.JumpGreaterOrEqual, Val: uint32(arch.X32.SeccompMask), SkipFalse: 1},
		fail(unix.ENOSYS),
	}
	onCall := func(name string, verdict ...bpf.Instruction) {
		number, ok := native.SyscallNames[name]
		if !ok {
			err = fmt.Errorf("the profile names an unknown system call: %s", name)
		}
		program = append(program, bpf.JumpIf{Cond: bpf.JumpEqual, Val: uint32(number), SkipFalse: uint8(len(verdict))})
		program = append(program, verdict...)
	}
	for _, name := range profile.DeniedCalls {
		onCall(name, fail(unix.EPERM))
	}
	for _, name := range profile.AbsentCalls {
		onCall(name, fail(unix.ENOSYS))
	}
	// A further user namespace would bring back the capabilities that were dropped.
	argument := bpf.LoadAbsolute{Off: argumentOffset, Size: 4}
	for _, name := range []string{"clone", "unshare"} {
		onCall(name, argument, bpf.JumpIf{Cond: bpf.JumpBitsSet, Val: unix.CLONE_NEWUSER, SkipFalse: 1}, fail(unix.EPERM), allow)
	}
	families := []bpf.Instruction{argument}
	for _, family := range socketFamilies {
		families = append(families, bpf.JumpIf{Cond: bpf.JumpEqual, Val: family, SkipFalse: 1}, allow)
	}
	onCall("socket", append(families, fail(unix.EAFNOSUPPORT))...)
	if err != nil {
		return nil, err
	}
	assembled, err := bpf.Assemble(append(program, allow))
	if err != nil {
		return nil, err
	}
	return binary.Append(nil, binary.NativeEndian, assembled)
}
