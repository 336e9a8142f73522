package sandbox

import (
	"context"
	"crypto/rand"
	"io/fs"
	"path"
	"slices"
	"strings"

	"devrunner/broker/internal/inventory"
	"devrunner/broker/internal/sensitive"
	"devrunner/broker/internal/tree"
)

// maxUnlockDepth bounds how many locked folders, one inside the other, a sweep opens.
const maxUnlockDepth = 256

// setAsidePlanted renames each .git that has appeared since the survey, because the owner's
// git would run the programs that its config and hooks name. Nothing is deleted: the owner may have made it.
func (r *Runner) setAsidePlanted(ctx context.Context, root *tree.Writer, before *findings) []string {
	now, err := r.inventories.Guarded(ctx, root.Root)
	for range maxUnlockDepth {
		if err != nil || !unlockNew(root, now, before.guarded) {
			break
		}
		now, err = r.inventories.Guarded(ctx, root.Root)
	}
	if err == nil && now == before.guarded {
		return nil
	}
	sweep := &sweep{root: root, before: before}
	if err != nil {
		// A command must not escape the sweep by making the tree too large to list.
		sweep.below(ctx, ".")
		return sweep.renamed
	}
	for _, entry := range now.Hidden {
		if sweep.visit(entry.Path) && entry.Info.IsDir() {
			sweep.below(ctx, entry.Path)
		}
	}
	return sweep.renamed
}

// unlockNew opens the folders that have become unlistable, and reports whether there were any.
func unlockNew(root *tree.Writer, now, before *inventory.Guarded) (unlocked bool) {
	for _, entry := range now.Unreadable {
		isOld := slices.ContainsFunc(before.Unreadable, func(old *inventory.Entry) bool { return old.Path == entry.Path })
		unlocked = !isOld && root.Unlock(entry.Path) == nil || unlocked
	}
	return unlocked
}

type sweep struct {
	root    *tree.Writer
	before  *findings
	renamed []string
}

// visit sets a planted entry aside, and reports whether the command could have written below rel.
func (s *sweep) visit(rel string) (mayHoldMore bool) {
	if _, wasMasked := s.before.hidden[rel]; wasMasked {
		return false
	}
	if !isGitEntry(rel) {
		return true
	}
	info, err := s.root.LstatHidden(rel)
	// The owner may have moved a repository. A link has no mask, so it counts only while untouched.
	isOld := slices.ContainsFunc(s.before.guarded.Hidden, func(old *inventory.Entry) bool {
		return old.Info.ID == info.ID && isGitEntry(old.Path) && (!old.Info.IsLink() || old.Info == info)
	})
	if err != nil || isOld {
		return false
	}
	name := sensitive.GitDir + ".untrusted-" + strings.ToLower(rand.Text()[:8])
	if s.root.SetAside(rel, name) == nil {
		s.renamed = append(s.renamed, tree.Join(path.Dir(rel), name))
	}
	return false
}

func (s *sweep) below(ctx context.Context, folder string) {
	_ = s.root.Unlock(folder)
	_ = s.root.WalkHidden(ctx, folder, func(dir *tree.Dir, entry tree.Entry) error {
		rel := tree.Join(dir.Path, entry.Name)
		if !s.visit(rel) {
			return fs.SkipDir
		}
		if info, err := dir.Lstat(entry.Name); err == nil && info.IsDir() && info.Mode&0o500 != 0o500 {
			_ = s.root.Unlock(rel)
		}
		return nil
	})
}
