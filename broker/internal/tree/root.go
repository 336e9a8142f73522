// Package tree is the one door to a project's files. Every open goes through
// the root's descriptor and refuses symbolic links in the kernel, so the path
// that policy judged is the path that is opened, whatever changes meanwhile.
//
// Methods that take a given path accept a caller's raw text. Methods that take
// a rel path expect a clean root-relative one, such as a listing produced.
// Both apply the sensitive-path rule.
package tree

import (
	"errors"
	"io/fs"
	"os"
	"path"
	"runtime"

	"golang.org/x/sys/unix"

	"devrunner/broker/internal/sensitive"
)

// Root is a read-only handle on a project's folder. It is safe for concurrent
// use and closes itself once nothing refers to it.
type Root struct {
	path  string
	fd    int
	id    FileID
	rule  *sensitive.Rule
	links linkCensus
}

// Open opens the folder at an absolute path that has no symbolic link in it.
func Open(folder string, rule *sensitive.Rule) (*Root, error) {
	fd, err := openAbsoluteDir(folder)
	if err != nil {
		return nil, &fs.PathError{Op: "open", Path: folder, Err: err}
	}
	info, err := fstat(fd)
	if err != nil {
		return nil, errors.Join(err, unix.Close(fd))
	}
	root := &Root{path: folder, fd: fd, id: info.ID, rule: rule}
	runtime.AddCleanup(root, func(fd int) { _ = unix.Close(fd) }, fd)
	return root, nil
}

// Path is the folder's absolute path.
func (r *Root) Path() string { return r.path }

// ID identifies the folder itself, which may outlive its path.
func (r *Root) ID() FileID { return r.id }

// Rule is the project's sensitive-path rule.
func (r *Root) Rule() *sensitive.Rule { return r.rule }

// IsCurrent reports whether the root's path still names the folder that was opened.
func (r *Root) IsCurrent() bool {
	var raw unix.Stat_t
	return unix.Lstat(r.path, &raw) == nil && infoOf(&raw).ID == r.id
}

// openBeneath opens rel with no policy, and follows no link on the way.
func (r *Root) openBeneath(rel string, flags int) (int, error) {
	defer runtime.KeepAlive(r)
	for {
		fd, err := openNoLinks(r.fd, rel, flags|unix.O_CLOEXEC)
		if !errors.Is(err, unix.EINTR) {
			return fd, err
		}
	}
}

// inParent runs use on the descriptor of rel's folder and rel's last name.
func (r *Root) inParent(rel string, use func(dir int, name string) error) error {
	dir, err := r.openBeneath(path.Dir(rel), unix.O_RDONLY|unix.O_DIRECTORY)
	if err != nil {
		return err
	}
	defer func() { _ = unix.Close(dir) }()
	return use(dir, path.Base(rel))
}

func (r *Root) lstat(rel string) (info Info, err error) {
	err = r.inParent(rel, func(dir int, name string) error {
		info, err = lstatAt(dir, name)
		return err
	})
	return info, err
}

func (r *Root) readlink(rel string) (target string, err error) {
	err = r.inParent(rel, func(dir int, name string) error {
		buffer := make([]byte, maxPathBytes)
		length, err := unix.Readlinkat(dir, name, buffer)
		target = string(buffer[:max(length, 0)])
		return err
	})
	return target, err
}

// Lstat describes what is at rel, without following a link.
func (r *Root) Lstat(rel string) (Info, error) {
	info, err := r.lstat(rel)
	if r.rule.Hides(rel, err == nil && info.IsDir()) {
		return Info{}, errSensitive(rel)
	}
	return info, Explain(err, rel)
}

// Readlink returns the text of the link at rel.
func (r *Root) Readlink(rel string) (string, error) {
	if r.rule.Hides(rel, false) {
		return "", errSensitive(rel)
	}
	target, err := r.readlink(rel)
	return target, Explain(err, rel)
}

func newFile(fd int, rel string) *os.File { return os.NewFile(uintptr(fd), rel) }
