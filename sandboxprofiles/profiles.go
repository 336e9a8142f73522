// Package sandboxprofiles holds what a sandboxed command may do on each system:
// a Seatbelt profile for macOS, and bubblewrap's and seccomp's terms for Linux.
package sandboxprofiles

import (
	_ "embed"
	"encoding/json"
	"fmt"
	"strings"
)

// Access is what a command may do with a path and everything below it.
type Access int

// The kinds of access.
const (
	Hidden Access = iota
	ReadOnly
	Writable
	// Pinned keeps a folder from being renamed or removed, and says nothing about its content.
	Pinned
)

// Rule sets the access to a real, absolute path. A later rule overrides an earlier one.
type Rule struct {
	Path   string
	Access Access
	IsDir  bool
}

var (
	//go:embed base.sb
	seatbeltBase string
	//go:embed hidden.sb
	seatbeltHidden string
	//go:embed readonly.sb
	seatbeltReadOnly string
	//go:embed writable.sb
	seatbeltWritable string
	//go:embed pinned.sb
	seatbeltPinned string
	//go:embed loopback.sb
	seatbeltLoopback string
	//go:embed last.sb
	seatbeltLast string
	//go:embed linux.json
	linuxProfile []byte
)

// DarwinSystem lists the folders of macOS that every command may read.
var DarwinSystem = []string{
	"/bin", "/sbin", "/usr", "/System/Library", "/System/Cryptexes", "/System/Volumes/Preboot/Cryptexes", "/Library/Apple",
	"/Library/Developer", "/Library/Frameworks", "/Library/Java", "/Library/Perl", "/Library/Ruby", "/Applications/Xcode.app", "/nix/store",
}

// Seatbelt returns sandbox-exec's options. Paths travel only as parameters, so that none can be read as profile text.
func Seatbelt(rules []Rule, loopback bool) []string {
	parts := [...]string{Hidden: seatbeltHidden, ReadOnly: seatbeltReadOnly, Writable: seatbeltWritable, Pinned: seatbeltPinned}
	for access, part := range parts {
		parts[access] = withoutComments(part)
	}
	var profile strings.Builder
	profile.WriteString(withoutComments(seatbeltBase))
	if loopback {
		profile.WriteString(withoutComments(seatbeltLoopback))
	}
	var parameters []string
	for i, rule := range rules {
		name := fmt.Sprintf("P%d", i)
		profile.WriteString(strings.ReplaceAll(parts[rule.Access], "PATH", name))
		parameters = append(parameters, "-D"+name+"="+rule.Path)
	}
	profile.WriteString(withoutComments(seatbeltLast))
	return append([]string{"-p", profile.String()}, parameters...)
}

// withoutComments keeps a profile with many rules within the limit on arguments.
func withoutComments(profile string) string {
	var code strings.Builder
	for line := range strings.Lines(profile) {
		if !strings.HasPrefix(line, ";") {
			code.WriteString(line)
		}
	}
	return code.String()
}

// Linux is the Linux profile.
type Linux struct {
	// Options go to bubblewrap as they are.
	Options []string `json:"options"`
	// System lists the folders that every command may read.
	System []string `json:"system"`
	// Etc lists, as globs, the parts of /etc that a command sees a copy of.
	Etc []string `json:"etc"`
	// DeniedCalls fail with EPERM. AbsentCalls fail with ENOSYS, so that programs fall back on calls whose arguments can be checked.
	DeniedCalls []string `json:"deniedCalls"`
	AbsentCalls []string `json:"absentCalls"`
}

// LoadLinux returns the Linux profile.
func LoadLinux() (profile Linux, err error) {
	err = json.Unmarshal(linuxProfile, &profile)
	return profile, err
}
