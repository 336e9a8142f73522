package inventory

import (
	"os"
	"path/filepath"
	"slices"
	"testing"

	"go.uber.org/zap"

	"devrunner/broker/internal/sensitive"
	"devrunner/broker/internal/tree"
)

type fixture struct {
	*testing.T
	cache *Cache
	root  *tree.Root
}

func newFixture(t *testing.T, files ...string) *fixture {
	f := &fixture{T: t, cache: New(zap.NewNop())}
	t.Cleanup(f.cache.Close)
	folder, err := filepath.EvalSymlinks(t.TempDir())
	f.must(err)
	f.root, err = tree.Open(folder, &sensitive.Rule{})
	f.must(err)
	for _, file := range files {
		f.write(file, "first")
	}
	return f
}

// onBothPaths runs a test with the watcher and without.
func onBothPaths(t *testing.T, files []string, test func(*fixture)) {
	for _, mode := range []string{"watched", "portable"} {
		t.Run(mode, func(t *testing.T) {
			f := newFixture(t, files...)
			if mode == "portable" {
				f.cache.watches = nil
			}
			test(f)
		})
	}
}

func (f *fixture) must(err error) {
	f.Helper()
	if err != nil {
		f.Fatal(err)
	}
}

func (f *fixture) at(rel string) string { return filepath.Join(f.root.Path(), rel) }

func (f *fixture) write(rel, content string) {
	f.Helper()
	f.must(os.MkdirAll(filepath.Dir(f.at(rel)), 0o755))
	f.must(os.WriteFile(f.at(rel), []byte(content), 0o644))
}

func (f *fixture) snapshot() *Snapshot {
	f.Helper()
	snapshot, err := f.cache.Snapshot(f.Context(), f.root)
	f.must(err)
	return snapshot
}

func (f *fixture) guarded() *Guarded {
	f.Helper()
	guarded, err := f.cache.Guarded(f.Context(), f.root)
	f.must(err)
	return guarded
}

func pathsOf(entries []*Entry) (paths []string) {
	for _, entry := range entries {
		paths = append(paths, entry.Path)
	}
	return paths
}

func (f *fixture) files() []string {
	return pathsOf(slices.DeleteFunc(slices.Clone(f.snapshot().Listing().Visible), func(entry *Entry) bool { return entry.Info.IsDir() }))
}

func (f *fixture) want(got []string, want ...string) {
	f.Helper()
	if !slices.Equal(got, want) {
		f.Fatalf("got %q, want %q", got, want)
	}
}

// wantChanged allows further paths, since a file written a moment ago may be reported again.
func (f *fixture) wantChanged(earlier *Snapshot, want ...string) {
	f.Helper()
	changed := f.snapshot().ChangedSince(earlier)
	for _, path := range want {
		if !slices.Contains(changed, path) {
			f.Fatalf("%s is not among the changes %q", path, changed)
		}
	}
}
