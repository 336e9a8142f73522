package tree

import (
	"context"
	"io/fs"
	"path"
	"sync"

	"devrunner/broker/internal/sensitive"
	"devrunner/proto/fault"
)

// linkCensus remembers, for each file with several names, which of them lie in
// the root. Adding, removing or changing a name moves a file's ctime, so an
// entry holds for as long as that does.
type linkCensus struct {
	mutex sync.Mutex
	files map[FileID]linkedFile
}

type linkedFile struct {
	changed      int64
	links        uint32
	visibleNames uint32
	hasHidden    bool
}

// CheckHardLinks refuses a file that may be another name for a secret or for
// something outside the root. Package managers link dependencies to a store
// outside, so those are refused only when a hidden file of the root shares them.
func (r *Root) CheckHardLinks(rel string, info Info) error {
	if info.Links <= 1 || !info.Mode.IsRegular() {
		return nil
	}
	file, err := r.countNames(info)
	if err != nil {
		return err
	}
	if !file.hasHidden && (file.visibleNames >= info.Links || sensitive.InDependency(rel)) {
		return nil
	}
	return fault.Denied(CodeHardLink, "Sensitive path is blocked (access denied): %s is a hard link to a file that is hidden or outside the project.", rel).
		Then("The owner can replace it with a copy.")
}

func (r *Root) countNames(info Info) (linkedFile, error) {
	r.links.mutex.Lock()
	defer r.links.mutex.Unlock()
	if known, ok := r.links.files[info.ID]; ok && known.changed == info.Changed && known.links == info.Links {
		return known, nil
	}
	top, err := r.openDir(".")
	if err != nil {
		return linkedFile{}, err
	}
	files := map[FileID]linkedFile{}
	err = r.walk(context.Background(), top, true, func(dir *Dir, entry Entry) error {
		if entry.Name == "objects" && path.Base(dir.Path) == sensitive.GitDir {
			return fs.SkipDir
		}
		if found, err := dir.Lstat(entry.Name); err == nil && found.Links > 1 && found.Mode.IsRegular() {
			file := files[found.ID]
			file.changed, file.links = found.Changed, found.Links
			file.hasHidden = file.hasHidden || entry.Hidden
			if !entry.Hidden {
				file.visibleNames++
			}
			files[found.ID] = file
		}
		return nil
	})
	if err != nil {
		return linkedFile{}, err
	}
	r.links.files = files
	return files[info.ID], nil
}
