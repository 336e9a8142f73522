package harness

import (
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
)

// BinariesVariable names a folder that holds devrunner and devrunner-mcp, to use instead of building them.
const BinariesVariable = "DEVRUNNER_TEST_BIN"

// builtInto is the folder that Main removes.
var builtInto string

// Main runs a package's tests, or a benchmark, and then removes the binaries built for it.
func Main(run func() int) int {
	defer func() { _ = os.RemoveAll(builtInto) }()
	return run()
}

// Binary returns the path of devrunner or devrunner-mcp, which are built on first use.
func Binary(t T, name string) string {
	t.Helper()
	folder, err := binaries()
	must(t, err)
	return filepath.Join(folder, name)
}

// SourceRoot returns the top folder of this module.
func SourceRoot(t T) string {
	t.Helper()
	root, err := sourceRoot()
	must(t, err)
	return root
}

var sourceRoot = sync.OnceValues(func() (string, error) {
	module, err := exec.Command("go", "env", "GOMOD").Output()
	return filepath.Dir(strings.TrimSpace(string(module))), err
})

var binaries = sync.OnceValues(func() (string, error) {
	if prebuilt := os.Getenv(BinariesVariable); prebuilt != "" {
		return filepath.Abs(prebuilt)
	}
	root, err := sourceRoot()
	if err != nil {
		return "", err
	}
	dependOnSources(root)
	if builtInto, err = os.MkdirTemp("", "devrunner-bin-"); err != nil {
		return "", err
	}
	build := exec.Command("go", "build", "-trimpath", "-buildvcs=false", "-ldflags=-s -w", fmt.Sprintf("-race=%t", hasRaceDetector()),
		"-o", builtInto, "./broker/cmd/devrunner", "./frontend/cmd/devrunner-mcp")
	build.Dir = root
	if !hasRaceDetector() && runtime.GOOS != "darwin" {
		build.Env = append(os.Environ(), "CGO_ENABLED=0")
	}
	if output, err := build.CombinedOutput(); err != nil {
		return "", fmt.Errorf("go build: %w\n%s", err, output)
	}
	return builtInto, nil
})

// dependOnSources keeps `go test` from reusing a result after the binaries' code
// has changed. Its cache knows only the packages that a test imports and the
// folders that the test reads.
func dependOnSources(root string) {
	for _, folder := range []string{"broker", "frontend", "sandboxprofiles", "deploy"} {
		_ = filepath.WalkDir(filepath.Join(root, folder), func(string, fs.DirEntry, error) error { return nil })
	}
}

func hasRaceDetector() bool {
	info, ok := debug.ReadBuildInfo()
	return ok && slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"})
}
