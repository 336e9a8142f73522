// Package dependencies brings a checkout's installed packages into a new
// worktree, so that its tests run at once and load the worktree's own code.
package dependencies

import (
	"context"
	"io/fs"
	"path"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"devrunner/broker/internal/sensitive"
	"devrunner/broker/internal/tree"
	"devrunner/proto/fault"
)

// installed matches what package managers write, besides sensitive.DependencyFolders and virtualenvs.
var installed = []string{
	"**/jspm_packages", "**/__pypackages__", "**/*.egg-info", "**/Pods",
	"**/.yarn", "**/.yarn/{cache,unplugged,install-state.gz}", "**/.pnp.{cjs,loader.mjs,data.json}",
}

// caches are the names of what tools write again by themselves.
var caches = []string{
	"__pycache__", "*.pyc", ".tox", ".nox", ".coverage", ".nyc_output", "*.tsbuildinfo", ".eslintcache",
	".next", ".nuxt", ".svelte-kit", ".turbo", ".parcel-cache", ".gradle", ".DS_Store",
}

// Item is an ignored file or folder that a worktree gets from its source.
type Item struct {
	Path  string
	IsDir bool
	// IsDependency is false for what only the owner's patterns ask for.
	IsDependency bool
}

func matchesAny(patterns []string, rel string) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool { return doublestar.MatchUnvalidated(pattern, rel) })
}

func holds(root *tree.Root, folder, name string) bool {
	_, err := root.Lstat(tree.Join(folder, name))
	return err == nil
}

func isDependency(root *tree.Root, rel string) bool {
	info, err := root.Lstat(rel)
	if err != nil || info.IsLink() {
		return false
	}
	return matchesAny(installed, rel) || info.IsDir() && (sensitive.InDependency(rel) || holds(root, rel, "pyvenv.cfg"))
}

// CanBeMadeAgain reports whether an ignored path is a dependency or a cache.
func CanBeMadeAgain(root *tree.Root, rel string) bool {
	return isDependency(root, rel) || matchesAny(caches, path.Base(rel)) || holds(root, rel, "CACHEDIR.TAG")
}

// Choose picks, among a checkout's ignored paths, the dependencies and whatever
// the owner's patterns match. It counts the matches that are sensitive.
func Choose(ctx context.Context, source *tree.Root, ignored, patterns []string) (items []Item, hidden int, err error) {
	wanted, err := sensitive.New(patterns, nil, nil)
	if err != nil {
		return nil, 0, err
	}
	take := func(rel string, isDir, isHidden bool) bool {
		matches := matchesAny(wanted.Added(), sensitive.Fold(rel))
		if matches && isHidden {
			hidden++
		} else if matches {
			items = append(items, Item{Path: rel, IsDir: isDir})
		}
		return matches
	}
	for _, rel := range ignored {
		info, err := source.Lstat(rel)
		if isDependency(source, rel) {
			items = append(items, Item{Path: rel, IsDir: info.IsDir(), IsDependency: true})
			continue
		}
		if len(patterns) == 0 || take(rel, info.IsDir(), fault.Is(err, tree.CodeSensitive)) || !info.IsDir() {
			continue
		}
		err = source.Walk(ctx, rel, func(dir *tree.Dir, entry tree.Entry) error {
			if take(tree.Join(dir.Path, entry.Name), entry.Type.IsDir(), entry.Hidden) {
				return fs.SkipDir
			}
			return nil
		})
		if err != nil {
			return nil, 0, err
		}
	}
	slices.SortFunc(items, func(a, b Item) int { return strings.Compare(a.Path, b.Path) })
	return items, hidden, nil
}
