package git

import (
	"context"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

// Tip is the last commit of a branch.
type Tip struct {
	Branch, Commit, Date, Subject string
}

// Tips lists the branches whose names start with a prefix that ends in a slash.
func (r *Repo) Tips(ctx context.Context, prefix string) ([]Tip, error) {
	listed, err := r.git(ctx, "for-each-ref", "--format=%(refname:lstrip=2)%00%(objectname)%00%(committerdate:iso-strict)%00%(subject)", branchPrefix+prefix)
	var tips []Tip
	for line := range strings.Lines(listed) {
		if fields := strings.Split(strings.TrimSuffix(line, "\n"), "\x00"); len(fields) == 4 {
			tips = append(tips, Tip{Branch: fields[0], Commit: fields[1], Date: fields[2], Subject: shorten(fields[3], maxFieldBytes)})
		}
	}
	return tips, err
}

// MergedTips lists, sorted, the commits of those branches that base's history holds. base may be empty.
func (r *Repo) MergedTips(ctx context.Context, prefix, base string) ([]string, error) {
	if base == "" {
		return nil, nil
	}
	listed, err := r.git(ctx, "for-each-ref", "--format=%(objectname)", "--merged="+base, branchPrefix+prefix)
	return slices.Sorted(strings.FieldsSeq(listed)), err
}

// CountAhead counts the commits in tip's history that base's lacks. base may be empty.
func (r *Repo) CountAhead(ctx context.Context, base, tip string) (int, error) {
	args := []string{"rev-list", "--count", tip}
	if base != "" {
		args = append(args, "^"+base)
	}
	count, err := r.git(ctx, append(args, "--")...)
	if err != nil {
		return 0, err
	}
	return strconv.Atoi(count)
}

// Touched is a path that differs between two commits.
type Touched struct {
	Path                                     string
	Deleted, IsLink, IsSubmodule, Executable bool
}

// Touches lists the paths that differ between two commits, apart from sensitive ones.
func (r *Repo) Touches(ctx context.Context, from, to string) ([]Touched, error) {
	changes, err := r.treeChanges(ctx, from, to)
	var touched []Touched
	for _, pair := range slices.DeleteFunc(changes, r.hides) {
		touched = append(touched, Touched{
			Path: pair.path, Deleted: pair.letter == Deleted,
			IsLink: pair.newMode == modeLink, IsSubmodule: pair.newMode == modeSubmodule, Executable: pair.newMode == modeExecutable,
		})
	}
	return touched, err
}

// Wired lists the files and folders of the checkout that the owner's own git runs
// or obeys: its hooks folder, what its hooks link to, and included configuration.
func (r *Repo) Wired() []string {
	hooks := filepath.Join(r.CommonDir, "hooks")
	if folder := r.settings.values["core.hookspath"]; folder != "" {
		hooks = r.runner.expand(r.TopLevel, folder)
	}
	places := []string{hooks}
	entries, _ := os.ReadDir(hooks)
	for _, entry := range entries {
		if entry.Type() == fs.ModeSymlink {
			places = append(places, filepath.Join(hooks, entry.Name()))
		}
	}
	for source := range r.settings.sources {
		places = append(places, source)
	}
	var wired []string
	for _, place := range places {
		if resolved, err := filepath.EvalSymlinks(place); err == nil {
			place = resolved
		}
		if rel, ok := strings.CutPrefix(filepath.Clean(place), r.TopLevel+"/"); ok {
			wired = append(wired, rel)
		}
	}
	return wired
}
