package inventory

import (
	"slices"

	"devrunner/broker/internal/sensitive"
)

// ChangedSince lists, sorted, the paths that may differ from an earlier snapshot
// of the same root: files that were added, changed, removed, ignored or no longer
// ignored. Hidden files count. A hidden folder or a nested repository is named when
// it comes or goes. Neither snapshot may be partial.
func (s *Snapshot) ChangedSince(earlier *Snapshot) []string {
	changed := appendChanges(nil, earlier.top, s.top)
	slices.Sort(changed)
	return changed
}

func appendChanges(changed []string, before, after *folder) []string {
	if before == after {
		return changed
	}
	PairByPath(before.entries, after.entries, func(i, j int) {
		var old, current *Entry
		if i >= 0 {
			old = before.entries[i]
		}
		if j >= 0 {
			current = after.entries[j]
		}
		switch {
		case isReported(old) && (!isReported(current) || mayDiffer(old, current)):
			changed = append(changed, old.Path)
		case isReported(current) && !isReported(old):
			changed = append(changed, current.Path)
		}
		changed = appendChanges(changed, before.contentOf(old), after.contentOf(current))
	})
	return changed
}

func isReported(entry *Entry) bool {
	if entry == nil {
		return false
	}
	if entry.Ignored {
		return entry.IsRepository
	}
	return (!entry.Info.IsDir() || entry.Hidden || entry.IsRepository) && entry.Name() != sensitive.GitDir
}

func mayDiffer(old, current *Entry) bool { return old != current && (old.racy || *old != *current) }

func (f *folder) contentOf(entry *Entry) *folder {
	if entry == nil || entry.Ignored || !entry.Info.IsDir() {
		return emptyFolder
	}
	return f.subfolder(entry.Name())
}

// PairByPath visits each path of two sorted lists with its place in each, or -1 where it is absent.
func PairByPath(before, after []*Entry, visit func(i, j int)) {
	for i, j := 0, 0; i < len(before) || j < len(after); {
		switch {
		case i < len(before) && j < len(after) && (before[i] == after[j] || before[i].Path == after[j].Path):
			visit(i, j)
			i, j = i+1, j+1
		case j == len(after) || i < len(before) && before[i].Path < after[j].Path:
			visit(i, -1)
			i++
		default:
			visit(-1, j)
			j++
		}
	}
}
