package git

import (
	"time"

	"golang.org/x/sys/unix"
)

// stamp tells whether a file has changed. A missing file has the zero stamp.
type stamp struct {
	inode                   uint64
	size, modified, changed int64
}

func stampOf(path string) stamp {
	var raw unix.Stat_t
	if unix.Stat(path, &raw) != nil {
		return stamp{}
	}
	return stamp{inode: raw.Ino, size: raw.Size, modified: raw.Mtim.Nano(), changed: raw.Ctim.Nano()}
}

// isSettled reports whether any write after the given moment must move a file's ctime.
func isSettled(changed int64, moment time.Time) bool {
	tick := 20 * time.Millisecond
	if changed%int64(time.Second) == 0 {
		tick = 2 * time.Second
	}
	return changed+int64(tick) < moment.UnixNano()
}

// stamps remembers the files from which something was computed.
type stamps map[string]stamp

// stampAll stamps files that were read no earlier than readAt.
func stampAll(readAt time.Time, paths ...string) stamps {
	all := make(stamps, len(paths))
	for _, path := range paths {
		found := stampOf(path)
		if !isSettled(found.changed, readAt) {
			found.size = -1
		}
		all[path] = found
	}
	return all
}

func (s stamps) areCurrent() bool {
	for path, known := range s {
		if stampOf(path) != known {
			return false
		}
	}
	return s != nil
}
