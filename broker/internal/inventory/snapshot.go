package inventory

import (
	"context"
	"slices"
	"strings"
	"sync"

	"devrunner/broker/internal/tree"
)

// Entry is one name in a project. It never changes, and snapshots share it for
// as long as the file does not: the same pointer means the same content.
type Entry struct {
	// Path is root-relative.
	Path string
	// Info holds only ID and Mode for a folder.
	Info tree.Info
	// Hidden marks a sensitive entry, which a result may count but never name. Nothing below it is listed.
	Hidden  bool
	Ignored bool
	// IsRepository marks a folder that holds a .git of its own.
	IsRepository bool
	// Remote marks a file on a network or FUSE mount, whose Info may lag behind its content.
	Remote bool
	// racy marks a file that had changed so recently that a further write might leave Info as it is.
	racy bool
}

// Name is the last part of the path.
func (e *Entry) Name() string { return baseName(e.Path) }

func baseName(path string) string { return path[strings.LastIndexByte(path, '/')+1:] }

func (e *Entry) isLinked() bool { return e.Info.Links > 1 && e.Info.Mode.IsRegular() }

// Scope is the part of a root that a caller needs.
type Scope struct {
	// Folder is a real root-relative path.
	Folder string
	// Ignored asks for ignored entries too.
	Ignored bool
}

func isWithin(path, folder string) bool {
	return folder == "." || strings.HasPrefix(path, folder) && (len(path) == len(folder) || path[len(folder)] == '/')
}

// folder is the unchanging content of one folder. A change makes new ones along its path and shares the rest.
type folder struct {
	// entries is sorted by name.
	entries []*Entry
	// subfolders holds the content of those entries that have been entered, by name.
	subfolders map[string]*folder
	unreadable bool
}

var emptyFolder = &folder{}

func (f *folder) find(path string) *Entry {
	if at, found := slices.BinarySearchFunc(f.entries, path, comparePath); found {
		return f.entries[at]
	}
	return nil
}

func comparePath(entry *Entry, path string) int { return strings.Compare(entry.Path, path) }

func (f *folder) subfolder(name string) *folder {
	if found := f.subfolders[name]; found != nil {
		return found
	}
	return emptyFolder
}

// Snapshot is a root's files at one moment.
type Snapshot struct {
	// Partial marks a snapshot that lacks some folders, for want of time or because the root has too many files.
	Partial bool
	// Lifetime ends when the cache drops the root, and with it the need for anything derived from its snapshots.
	Lifetime context.Context

	scope   Scope
	top     *folder
	listed  sync.Once
	listing Listing
}

// Listing holds a scope's entries. Each list is sorted by path, byte by byte.
type Listing struct {
	Visible []*Entry
	Hidden  []*Entry
	// Ignored holds the topmost entries that were left out.
	Ignored    []*Entry
	Unreadable []*Entry
}

// Listing returns what lies below the scope's folder.
func (s *Snapshot) Listing() *Listing {
	s.listed.Do(func() {
		start := s.top
		if s.scope.Folder != "." {
			for name := range strings.SplitSeq(s.scope.Folder, "/") {
				start = start.subfolder(name)
			}
		}
		s.listing.add(start, s.scope.Ignored)
	})
	return &s.listing
}

func (l *Listing) add(f *folder, withIgnored bool) {
	// What is in folder "a" sorts after "a.txt", so it waits for its turn.
	var waiting []*Entry
	enterLast := func() {
		last := waiting[len(waiting)-1]
		waiting = waiting[:len(waiting)-1]
		content := f.subfolder(last.Name())
		if content.unreadable {
			l.Unreadable = append(l.Unreadable, last)
		}
		l.add(content, withIgnored)
	}
	for _, entry := range f.entries {
		for len(waiting) > 0 && !sortsBeforeContent(entry.Path, waiting[len(waiting)-1].Path) {
			enterLast()
		}
		switch {
		case entry.Hidden:
			l.Hidden = append(l.Hidden, entry)
		case entry.Ignored && !withIgnored:
			l.Ignored = append(l.Ignored, entry)
		default:
			l.Visible = append(l.Visible, entry)
			if entry.Info.IsDir() {
				waiting = append(waiting, entry)
			}
		}
	}
	for len(waiting) > 0 {
		enterLast()
	}
}

// sortsBeforeContent reports whether a later sibling of a folder sorts before what the folder holds.
func sortsBeforeContent(sibling, folder string) bool {
	return strings.HasPrefix(sibling, folder) && sibling[len(folder)] < '/'
}

// Below returns the part of a sorted list that lies below a folder.
func Below(sorted []*Entry, folder string) (from, to int) {
	if folder == "." {
		return 0, len(sorted)
	}
	from, _ = slices.BinarySearchFunc(sorted, folder+"/", comparePath)
	to, _ = slices.BinarySearchFunc(sorted, folder+string('/'+1), comparePath)
	return from, to
}
