package registry

import (
	"path/filepath"
	"slices"
	"strings"

	"devrunner/broker/internal/sensitive"
	"devrunner/proto/endpoint"
	"devrunner/proto/fault"
)

var (
	// broadFolders are no project, though a project may lie inside one.
	broadFolders = []string{
		"/", "/applications", "/bin", "/home", "/lib", "/library", "/media", "/mnt", "/opt", "/private", "/private/tmp",
		"/private/var", "/root", "/run", "/sbin", "/srv", "/system", "/system/volumes/data", "/tmp", "/users", "/usr", "/usr/bin",
		"/usr/lib", "/usr/local", "/usr/sbin", "/var", "/var/tmp", "/volumes",
	}
	broadHomeFolders = []string{".config", ".local", ".local/share", "library", "library/application support"}
	// closedFolders can hold no project at any depth.
	closedFolders = []string{"/boot", "/dev", "/etc", "/private/etc", "/proc", "/sys"}
	closedNames   = []string{sensitive.GitDir, ".ssh", ".gnupg", ".aws", "keychains", "keyrings"}
)

// Roots judges which folders may be a project's root.
type Roots struct {
	home, config, state, worktrees string
}

// NewRoots returns the judge for one user.
func NewRoots(paths endpoint.Paths) Roots {
	folded := func(folder string) string { return sensitive.Fold(RealPath(folder)) }
	return Roots{home: folded(paths.Home), config: folded(paths.ConfigDir), state: folded(paths.StateDir), worktrees: folded(paths.Worktrees())}
}

// Resolve returns the real path of a folder that may be a root.
func (r Roots) Resolve(folder string) (string, error) {
	if !filepath.IsAbs(folder) {
		return "", fault.Invalid("ROOT_NOT_ABSOLUTE", "The folder must be an absolute path: %s", folder).Then("The owner must give its whole path, starting with / or ~/.")
	}
	resolved, err := resolve(folder + "/.")
	if err != nil {
		return "", fault.NotFound("ROOT_NOT_FOUND", "The folder does not exist or is not a directory: %s", folder).
			Then("The owner can restore it, or drop its project with `devrunner remove`.")
	}
	if r.forbids(sensitive.Fold(resolved)) {
		return "", fault.Denied("ROOT_FORBIDDEN", "The folder is too broad or too private to be a root: %s", folder).
			Then("Choose a project's own folder.")
	}
	return resolved, nil
}

// IsWorktree reports whether a real path is where a managed worktree belongs.
func (r Roots) IsWorktree(resolved string) bool {
	return filepath.Dir(sensitive.Fold(resolved)) == r.worktrees
}

func (r Roots) forbids(folder string) bool {
	if r.IsWorktree(folder) {
		return false
	}
	inHome, _ := Within(r.home, folder)
	contains := func(outer string) bool { _, ok := Within(outer, folder); return ok }
	_, holdsHome := Within(folder, r.home)
	return holdsHome || contains(r.config) || contains(r.state) ||
		slices.Contains(broadFolders, folder) || slices.Contains(broadHomeFolders, inHome) ||
		slices.ContainsFunc(closedFolders, contains) ||
		slices.ContainsFunc(strings.Split(folder, "/"), func(name string) bool { return slices.Contains(closedNames, name) })
}

// Within returns inner's path relative to outer, if it is outer or lies below it. Both are clean and absolute.
func Within(outer, inner string) (rel string, ok bool) {
	if inner == outer {
		return ".", true
	}
	if rel, ok = strings.CutPrefix(inner, strings.TrimSuffix(outer, "/")+"/"); ok {
		return rel, true
	}
	return "", false
}

// RealPath resolves the symbolic links in as much of an absolute path as exists.
func RealPath(path string) string {
	if resolved, err := resolve(path); err == nil {
		return resolved
	}
	if parent := filepath.Dir(path); parent != path {
		return filepath.Join(RealPath(parent), filepath.Base(path))
	}
	return path
}
