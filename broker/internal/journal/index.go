package journal

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"
)

// Bounds of the journal. The oldest changes go first.
const (
	maxAge            = 30 * 24 * time.Hour
	maxTotalBytes     = 1 << 30
	maxProjectChanges = 2000
	// blockBytes is the least disk space that a record takes.
	blockBytes = 4096
)

// The origins of a change.
const (
	originEdit = "edit"
	originUndo = "undo"
	// originRun is a command's doing. It is undone only when named.
	originRun = "run"
)

// entry is what a record's file name says, so that finding one opens none.
type entry struct {
	project string
	// id is the change's time in base 36, so ids sort by age.
	id     string
	origin string
	// key is the id of the change that an undo took back, or the hash of an edit's requestId.
	key  string
	size int64
}

func (e entry) fileName() string {
	return strings.Join([]string{e.project, e.id, e.origin, e.key}, "_")
}

func parseFileName(name string) (entry, bool) {
	parts := strings.Split(name, "_")
	if len(parts) != 4 {
		return entry{}, false
	}
	return entry{project: parts[0], id: parts[1], origin: parts[2], key: parts[3]}, true
}

func timeOf(id string) time.Time {
	nanoseconds, _ := strconv.ParseInt(id, 36, 64)
	return time.Unix(0, nanoseconds)
}

func shortHash(text string) string {
	sum := sha256.Sum256([]byte(text))
	return hex.EncodeToString(sum[:12])
}

// index lists the finished changes of each project, oldest first.
type index struct {
	folder string

	mutex    sync.Mutex
	projects map[string][]entry
	bytes    int64
	lastTime int64
}

func loadIndex(folder string) (*index, error) {
	files, err := os.ReadDir(folder)
	loaded := &index{folder: folder, projects: map[string][]entry{}}
	for _, file := range files {
		stored, ok := parseFileName(file.Name())
		if info, err := file.Info(); ok && err == nil {
			stored.size = info.Size()
			loaded.insert(stored)
		}
	}
	for project := range loaded.projects {
		loaded.prune(project)
	}
	return loaded, err
}

func (x *index) pathOf(stored entry) string { return filepath.Join(x.folder, stored.fileName()) }

// nextID never repeats or goes back, even if the clock does.
func (x *index) nextID() string {
	x.mutex.Lock()
	defer x.mutex.Unlock()
	x.lastTime = max(x.lastTime+1, time.Now().UnixNano())
	return strconv.FormatInt(x.lastTime, 36)
}

func (x *index) insert(stored entry) {
	stored.size = max(stored.size, blockBytes)
	x.projects[stored.project] = append(x.projects[stored.project], stored)
	x.bytes += stored.size
	x.lastTime = max(x.lastTime, timeOf(stored.id).UnixNano())
}

func (x *index) add(stored entry) {
	x.mutex.Lock()
	defer x.mutex.Unlock()
	x.insert(stored)
	x.prune(stored.project)
}

func (x *index) prune(grown string) {
	for len(x.projects[grown]) > maxProjectChanges {
		x.dropOldest(grown)
	}
	for len(x.projects) > 0 {
		var oldest entry
		for _, changes := range x.projects {
			if oldest.id == "" || cmp.Less(changes[0].id, oldest.id) {
				oldest = changes[0]
			}
		}
		if x.bytes <= maxTotalBytes && time.Since(timeOf(oldest.id)) <= maxAge {
			return
		}
		x.dropOldest(oldest.project)
	}
}

func (x *index) dropOldest(project string) {
	oldest := x.projects[project][0]
	_ = os.Remove(x.pathOf(oldest))
	x.bytes -= oldest.size
	if x.projects[project] = x.projects[project][1:]; len(x.projects[project]) == 0 {
		delete(x.projects, project)
	}
}

func (x *index) forget(project string) {
	x.mutex.Lock()
	defer x.mutex.Unlock()
	for len(x.projects[project]) > 0 {
		x.dropOldest(project)
	}
}

func (x *index) find(project string, matches func(entry) bool) (entry, bool) {
	x.mutex.Lock()
	defer x.mutex.Unlock()
	for _, stored := range slices.Backward(x.projects[project]) {
		if matches(stored) {
			return stored, true
		}
	}
	return entry{}, false
}

// standing returns a project's changes that are in effect, newest first: those
// not undone, or whose undo was itself undone. Undos are left out.
func (x *index) standing(project string) []entry {
	x.mutex.Lock()
	defer x.mutex.Unlock()
	var inEffect []entry
	undone := map[string]bool{}
	for _, stored := range slices.Backward(x.projects[project]) {
		switch {
		case undone[stored.id]:
		case stored.origin == originUndo:
			undone[stored.key] = true
		default:
			inEffect = append(inEffect, stored)
		}
	}
	return inEffect
}

// since returns a project's changes with a later id, oldest first.
func (x *index) since(project, id string) []entry {
	x.mutex.Lock()
	defer x.mutex.Unlock()
	changes := x.projects[project]
	first, _ := slices.BinarySearchFunc(changes, id, func(stored entry, id string) int { return cmp.Compare(stored.id, id) })
	return slices.Clone(changes[first:])
}
