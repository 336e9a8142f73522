package tree

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path"
	"strings"

	"golang.org/x/sys/unix"

	"devrunner/proto/fault"
)

// Writer is a handle that may change a project's files. Its methods are single
// steps; package journal makes them atomic, serial and undoable.
type Writer struct{ *Root }

// AllowWrites upgrades a root. Only policy, and recovery of writes that policy allowed, call it.
func (r *Root) AllowWrites() *Writer { return &Writer{Root: r} }

// Draft is the content of a file or link, stored under a temporary name.
type Draft struct {
	path string
	// folder finds the draft even after someone has renamed that.
	folder *os.File
}

// Close lets go of the draft's folder. Discard can still find the draft by its path.
func (d Draft) Close() { _ = d.folder.Close() }

// Remove deletes a draft that is still open, unless it was published.
func (d Draft) Remove() { _ = unix.Unlinkat(int(d.folder.Fd()), path.Base(d.path), 0) }

func draftIn(dir, tag string) Draft { return Draft{path: Join(dir, ".devrunner-"+tag+".tmp")} }

// change runs a system call on rel's folder and name, if policy allows rel.
func (w *Writer) change(rel string, isDir bool, call func(dir int, name string) error) error {
	if w.rule.Hides(rel, isDir) {
		return errSensitive(rel)
	}
	return Explain(w.inParent(rel, call), rel)
}

// Stage stores the future content of rel, or the text of a link, durably and
// in the nearest folder that exists. tag must be unique and lets Discard find it.
func (w *Writer) Stage(rel, tag string, content []byte, mode fs.FileMode) (Draft, error) {
	if w.rule.Hides(rel, false) {
		return Draft{}, errSensitive(rel)
	}
	for dir := path.Dir(rel); ; dir = path.Dir(dir) {
		draft := draftIn(dir, tag)
		err := w.inParent(draft.path, func(dir int, name string) error {
			held, err := unix.FcntlInt(uintptr(dir), unix.F_DUPFD_CLOEXEC, 0)
			if err != nil {
				return err
			}
			if draft.folder = newFile(held, rel); mode&fs.ModeSymlink != 0 {
				return unix.Symlinkat(string(content), dir, name)
			}
			return writeDraft(dir, name, path.Base(rel), content, mode)
		})
		if err != nil {
			draft.Remove()
			draft.Close()
		}
		if dir == "." || !errors.Is(err, unix.ENOENT) && !errors.Is(err, unix.ENOTDIR) && !errors.Is(err, unix.ELOOP) {
			return draft, Explain(err, rel)
		}
	}
}

func writeDraft(dir int, name, replaces string, content []byte, mode fs.FileMode) error {
	// The draft is never more readable than the file that it replaces.
	fd, err := unix.Openat(dir, name, unix.O_WRONLY|unix.O_CREAT|unix.O_EXCL|unix.O_CLOEXEC, uint32(mode&0o600))
	if err != nil {
		return err
	}
	file := newFile(fd, name)
	var original unix.Stat_t
	if unix.Fstatat(dir, replaces, &original, unix.AT_SYMLINK_NOFOLLOW) == nil {
		// Only a member of the group may keep it, and only root the owner.
		_ = unix.Fchown(fd, -1, int(original.Gid))
		_ = unix.Fchown(fd, int(original.Uid), -1)
	}
	_, err = file.Write(content)
	return errors.Join(err, file.Chmod(mode.Perm()), file.Sync(), file.Close())
}

// Discard removes the draft that Stage may have left for rel.
func (w *Writer) Discard(rel, tag string) {
	for dir := rel; dir != "."; {
		dir = path.Dir(dir)
		_ = w.inParent(draftIn(dir, tag).path, func(dir int, name string) error { return unix.Unlinkat(dir, name, 0) })
	}
}

// Publish renames a draft to rel. It overwrites only if replace is set.
func (w *Writer) Publish(draft Draft, rel string, replace bool) error {
	return w.rename(draft.path, rel, false, replace)
}

func (w *Writer) rename(from, to string, isDir, replace bool) error {
	return w.change(to, isDir, func(toDir int, toName string) error {
		return w.inParent(from, func(fromDir int, fromName string) error {
			if !replace {
				err := renameNoReplace(fromDir, fromName, toDir, toName)
				if !errors.Is(err, unix.EINVAL) && !errors.Is(err, unix.ENOTSUP) {
					return err
				}
				// NFS and some FUSE file systems cannot make that check themselves.
				if _, err := lstatAt(toDir, toName); err == nil {
					return unix.EEXIST
				}
			}
			return unix.Renameat(fromDir, fromName, toDir, toName)
		})
	})
}

// Remove deletes a file or link, or an empty folder.
func (w *Writer) Remove(rel string, isDir bool) error {
	return w.change(rel, isDir, func(dir int, name string) error {
		if isDir {
			return unix.Unlinkat(dir, name, unix.AT_REMOVEDIR)
		}
		return unix.Unlinkat(dir, name, 0)
	})
}

// MakeDir creates one folder with exactly this mode, whatever the broker's umask.
func (w *Writer) MakeDir(rel string, mode fs.FileMode) error {
	if err := w.change(rel, true, func(dir int, name string) error { return unix.Mkdirat(dir, name, 0o700) }); err != nil {
		return err
	}
	dir, err := w.OpenDirExact(rel)
	if err != nil {
		return err
	}
	defer dir.Close()
	// A shared folder's set-group-ID bit is inherited, and must stay.
	inherited, err := dir.file.Stat()
	if err == nil {
		err = dir.file.Chmod(mode.Perm() | inherited.Mode()&fs.ModeSetgid)
	}
	return Explain(err, rel)
}

// SyncDir makes a folder's list of names durable.
func (w *Writer) SyncDir(rel string) error {
	dir, err := w.OpenDirExact(rel)
	if err != nil {
		return err
	}
	defer dir.Close()
	return Explain(dir.file.Sync(), rel)
}

// Move renames a file or folder, never onto something else, and never so that
// anything in it is hidden under one name but not under the other.
func (w *Writer) Move(ctx context.Context, from, to string) error {
	info, err := w.Lstat(from)
	if err != nil {
		return err
	}
	if err := w.CheckHardLinks(from, info); err != nil {
		return err
	}
	if info.IsDir() {
		if err := w.checkMovable(ctx, from, to); err != nil {
			return err
		}
	}
	return w.rename(from, to, info.IsDir(), false)
}

func (w *Writer) checkMovable(ctx context.Context, from, to string) error {
	return w.Walk(ctx, from, func(dir *Dir, entry Entry) error {
		rel := Join(dir.Path, entry.Name)
		info, err := dir.Lstat(entry.Name)
		if err == nil {
			err = w.CheckHardLinks(rel, info)
		}
		if entry.Hidden || fault.Is(err, CodeHardLink) || w.rule.Hides(to+strings.TrimPrefix(rel, from), entry.Type.IsDir()) {
			return fault.Denied(CodeSensitive, "Sensitive path is blocked (access denied): the folder %s holds a sensitive file.", from).
				Then("Move its other files one by one, or ask the owner to rename it.")
		}
		return err
	})
}
