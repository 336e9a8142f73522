package git

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"
)

const (
	ignoreFile = ".gitignore"
	// maxPatternBytes is git's own limit for a file of patterns.
	maxPatternBytes = 100 << 20
)

// Ignoring is what decides, besides the .gitignore files inside a root, which of its files git ignores.
// The same address is returned for as long as nothing in it changes.
type Ignoring struct {
	// Prefix is the root's path in the checkout with a final slash, or empty at the top level.
	Prefix string
	// Files go from the weakest to the strongest.
	Files      []PatternFile
	IgnoreCase bool
	// Tracked lists in byte order the root-relative paths in the index, which no pattern hides.
	Tracked []string
}

// PatternFile is a file of ignore patterns.
type PatternFile struct {
	// Folder is where the patterns are anchored: a path in the checkout with a final slash, or empty.
	Folder  string
	Content string
}

type ignoreCache struct {
	mutex   sync.Mutex
	current *Ignoring
	index   *index
	sources stamps
}

// Ignoring returns what git's ignore rules depend on, for the cost of a few stats.
func (r *Repo) Ignoring(ctx context.Context) (*Ignoring, error) {
	index, err := r.index(ctx)
	if err != nil {
		return nil, err
	}
	cache := &r.memory().ignore
	cache.mutex.Lock()
	defer cache.mutex.Unlock()
	if cache.index == index && cache.sources.areCurrent() {
		return cache.current, nil
	}
	paths := []string{r.settings.values["core.excludesfile"], filepath.Join(r.CommonDir, "info", "exclude")}
	folders := append([]string{"", ""}, r.foldersAboveRoot()...)
	for _, folder := range folders[len(paths):] {
		paths = append(paths, filepath.Join(r.TopLevel, folder, ignoreFile))
	}
	cache.index, cache.sources = index, stampAll(time.Now(), paths...)
	fresh := &Ignoring{Prefix: r.prefix, IgnoreCase: r.settings.isOn("core.ignorecase", false), Tracked: index.tracked()}
	for i, path := range paths {
		if info, err := os.Lstat(path); err != nil || i >= 2 && !info.Mode().IsRegular() {
			continue // Git follows no link named .gitignore.
		}
		if content, err := readMetadata(path, maxPatternBytes); err == nil {
			fresh.Files = append(fresh.Files, PatternFile{Folder: folders[i], Content: string(content)})
		}
	}
	if cache.current == nil || !slices.Equal(cache.current.Files, fresh.Files) || !slices.Equal(cache.current.Tracked, fresh.Tracked) {
		cache.current = fresh
	}
	return cache.current, nil
}

// foldersAboveRoot lists the checkout's folders that hold the root, outermost first, as prefixes.
func (r *Repo) foldersAboveRoot() []string {
	var folders []string
	for end := 0; end < len(r.prefix); end += strings.IndexByte(r.prefix[end:], '/') + 1 {
		folders = append(folders, r.prefix[:end])
	}
	return folders
}
