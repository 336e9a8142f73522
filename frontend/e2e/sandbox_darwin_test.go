package e2e

import (
	"fmt"
	"strings"
	"testing"

	"devrunner/frontend/e2e/harness"
)

// darwinCalls makes the system calls that a profile's default does not deny.
const darwinCalls = `import ctypes, os, sys
libc = ctypes.CDLL(None)
if sys.argv[1] == "clone":
    sys.exit(libc.clonefile(sys.argv[2].encode(), sys.argv[3].encode(), 0) != 0)
CTL_KERN, KERN_PROCARGS2 = 1, 49
name = (ctypes.c_int * 3)(CTL_KERN, KERN_PROCARGS2, int(sys.argv[2]) or os.getpid())
answer, size = ctypes.create_string_buffer(1 << 18), ctypes.c_size_t(1 << 18)
sys.exit(libc.sysctl(name, 3, answer, ctypes.byref(size), None, ctypes.c_size_t(0)) != 0)
`

func TestSandboxOnMacOSHidesSecretsFromClonesAndOtherSpellings(t *testing.T) {
	harness.Need(t, "python3")
	h := sandboxHost(t)
	s := sandboxedWorkspace(t, h, h.Folder("app", harness.Files{"calls.py": darwinCalls, "sub/.env": fakeSecret, "sub/plain": ""}))
	s.works("python3 calls.py clone sub/plain copy && python3 calls.py environment 0")
	s.refuses(
		"python3 calls.py clone sub/.env file", "python3 calls.py clone sub folder", `python3 calls.py clone "$PWD" "$TMPDIR/root"`,
		fmt.Sprint("python3 calls.py environment ", h.Broker.Pid), "cat SUB/.ENV", "cat /System/Volumes/Data"+s.Path("sub/.env"),
	)
}

func TestSandboxOnMacOSRunsApplesTools(t *testing.T) {
	h := sandboxHost(t)
	s := sandboxedWorkspace(t, h, h.Folder("app", harness.Files{"main.c": "int main(void) { return 0; }\n"}))
	result := s.run("/usr/bin/make main >/dev/null && ./main && /usr/bin/mktemp")
	if !strings.HasPrefix(result.Str("stdout"), "/private/tmp/devrunner-") || strings.Contains(result.Str("stderr"), "xcrun_db") {
		t.Errorf("got %s", result.Raw)
	}
}

func TestSandboxOnMacOSSetsAFrozenGitAsideOrNamesIt(t *testing.T) {
	h := sandboxHost(t)
	s := sandboxedWorkspace(t, h, h.Folder("app", nil))
	// Each is moved in whole, so that no sweep comes between its steps.
	result := s.run(`cd "$TMPDIR" && mkdir -p frozen/in/.git listed/.git && chflags uchg frozen/in/.git frozen/in &&
		chmod +a 'everyone deny delete' listed/.git && mv frozen listed "$OLDPWD"`)
	h.MustRun(h.Command("chmod", "-RN", s.Dir))
	if s.Has("frozen/in/.git") || !s.Has("frozen/in") {
		t.Errorf("got %s", result.Raw)
	}
	wantHint(t, result, "could not be renamed: listed/.git")
}
