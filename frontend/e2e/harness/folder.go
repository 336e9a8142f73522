package harness

import (
	"crypto/sha256"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// Files maps slash-separated relative paths to their content.
type Files map[string]string

// Folder is a fixture on disk, which may be a git repository.
type Folder struct {
	Dir  string
	host *Host
}

// Folder makes a plain folder. A relative path is taken from the host's Dir, and so lies outside its home.
func (h *Host) Folder(path string, files Files) *Folder {
	h.t.Helper()
	if !filepath.IsAbs(path) {
		path = filepath.Join(h.Dir, path)
	}
	must(h.t, os.MkdirAll(path, 0o755))
	folder := &Folder{Dir: path, host: h}
	folder.Write(files)
	return folder
}

// Repo makes the repository ~/src/NAME, with the files committed on main.
func (h *Host) Repo(name string, files Files) *Folder {
	h.t.Helper()
	repo := h.Folder(filepath.Join(h.Home, "src", name), files)
	repo.Git("init", "--quiet", "--initial-branch=main")
	repo.Commit("Start")
	return repo
}

// Project is Repo, registered under its name with `devrunner add`.
func (h *Host) Project(name string, files Files) *Folder {
	h.t.Helper()
	repo := h.Repo(name, files)
	h.Owner("add", repo.Dir, "--name", name)
	return repo
}

// Path joins a relative path onto the folder.
func (f *Folder) Path(name string) string { return filepath.Join(f.Dir, name) }

// Write creates or overwrites files, with their parents.
func (f *Folder) Write(files Files) {
	f.host.t.Helper()
	for name, content := range files {
		must(f.host.t, os.MkdirAll(filepath.Dir(f.Path(name)), 0o755))
		must(f.host.t, os.WriteFile(f.Path(name), []byte(content), 0o644))
	}
}

// Read returns the content of a file that must exist.
func (f *Folder) Read(name string) string {
	f.host.t.Helper()
	content, err := os.ReadFile(f.Path(name))
	must(f.host.t, err)
	return string(content)
}

// Has reports whether there is anything of that name, if only a dangling link.
func (f *Folder) Has(name string) bool {
	_, err := os.Lstat(f.Path(name))
	return err == nil
}

// Git runs plain git in the folder. It must succeed. The result is its stdout without the last newline.
func (f *Folder) Git(args ...string) string {
	f.host.t.Helper()
	git := f.host.Command("git", args...)
	git.Dir = f.Dir
	return strings.TrimSuffix(f.host.MustRun(git), "\n")
}

// Commit commits every change and returns the commit's id.
func (f *Folder) Commit(message string) string {
	f.host.t.Helper()
	f.Git("add", "--all")
	f.Git("commit", "--quiet", "--allow-empty", "--message", message)
	return f.Git("rev-parse", "HEAD")
}

// Snapshot records the names, types, modes, bytes and link targets in a folder.
type Snapshot struct {
	folder  *Folder
	except  []string
	entries map[string]string
}

// Snapshot records the folder, .git included, apart from the given relative paths and all below them.
func (f *Folder) Snapshot(except ...string) *Snapshot {
	f.host.t.Helper()
	snapshot := &Snapshot{folder: f, except: except, entries: map[string]string{}}
	must(f.host.t, filepath.WalkDir(f.Dir, func(path string, entry fs.DirEntry, err error) error {
		name := strings.TrimPrefix(path, f.Dir+"/")
		switch {
		case err != nil:
		case !slices.Contains(except, name):
			snapshot.entries[name], err = fingerprint(path)
		case entry.IsDir():
			err = fs.SkipDir
		}
		return err
	}))
	return snapshot
}

func fingerprint(path string) (string, error) {
	info, err := os.Lstat(path)
	if err != nil {
		return "", err
	}
	var content []byte
	if info.Mode().IsRegular() {
		content, err = os.ReadFile(path)
	}
	target, _ := os.Readlink(path)
	return fmt.Sprintf("%v %x %s", info.Mode(), sha256.Sum256(content), target), err
}

// Changed returns the sorted paths that were added, removed or altered since the snapshot.
func (s *Snapshot) Changed() []string {
	s.folder.host.t.Helper()
	now := s.folder.Snapshot(s.except...).entries
	names := maps.Clone(now)
	maps.Copy(names, s.entries)
	return slices.DeleteFunc(slices.Sorted(maps.Keys(names)), func(name string) bool { return now[name] == s.entries[name] })
}

// CheckUnchanged fails the test unless the folder is byte for byte as it was.
func (s *Snapshot) CheckUnchanged() {
	s.folder.host.t.Helper()
	if changed := s.Changed(); len(changed) > 0 {
		s.folder.host.t.Errorf("%s changed: %q", s.folder.Dir, changed)
	}
}
