package dependencies

import (
	"context"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"devrunner/broker/internal/tree"
	"devrunner/proto/fault"
)

// Cloner copies items from a source checkout for one worktree.
type Cloner struct {
	Source *tree.Root
	// Registered is the source's path as the owner wrote it, which installers may have recorded.
	Registered string
	// Worktree is the real path of the folder in which the copies will be used.
	Worktree string

	hidden atomic.Int32
}

// Hidden counts the sensitive files and folders that stayed behind.
func (c *Cloner) Hidden() int { return int(c.hidden.Load()) }

// Clone copies an item to a new path in a folder that only the broker can reach.
func (c *Cloner) Clone(ctx context.Context, item Item, destination string) error {
	info, err := c.Source.Lstat(item.Path)
	if err != nil {
		return err
	}
	one := &copying{Cloner: c, item: item, destination: destination, move: c.relocationFor(item)}
	if !info.IsDir() {
		return one.entry(item.Path, info.Mode)
	}
	if err := os.Mkdir(destination, 0o755); err != nil {
		return tree.Explain(err, item.Path)
	}
	workers, ctx := errgroup.WithContext(ctx)
	workers.SetLimit(2 * runtime.GOMAXPROCS(0))
	err = c.Source.Walk(ctx, item.Path, func(dir *tree.Dir, entry tree.Entry) error {
		rel := tree.Join(dir.Path, entry.Name)
		switch {
		case entry.Hidden:
			c.hidden.Add(1)
		case entry.Type.IsDir():
			return tree.Explain(os.Mkdir(one.copyOf(rel), 0o755), rel)
		default:
			workers.Go(func() error { return one.entry(rel, entry.Type) })
		}
		return ctx.Err()
	})
	if failure := workers.Wait(); failure != nil {
		return failure
	}
	return err
}

// copying is the work on one item.
type copying struct {
	*Cloner
	item        Item
	destination string
	move        relocation
}

func (c *copying) copyOf(rel string) string {
	return filepath.Join(c.destination, strings.TrimPrefix(rel, c.item.Path))
}

// entry copies a file or a link. Sockets, FIFOs and what has just vanished are passed over.
func (c *copying) entry(rel string, mode fs.FileMode) error {
	var err error
	switch mode.Type() {
	case 0:
		err = c.file(rel)
	case fs.ModeSymlink:
		var target string
		if target, err = c.Source.Readlink(rel); err == nil {
			err = tree.Explain(os.Symlink(c.move.link(rel, target), c.copyOf(rel)), rel)
		}
	}
	switch {
	case fault.Is(err, tree.CodeSensitive), fault.Is(err, tree.CodeHardLink):
		c.hidden.Add(1)
	case !fault.Is(err, tree.CodeNotFound):
		return err
	}
	return nil
}

func (c *copying) file(rel string) error {
	open := c.Source.OpenExact
	if c.item.IsDependency {
		open = c.Source.OpenDependency
	}
	file, err := open(rel)
	if err != nil {
		return err
	}
	defer file.Close()
	if c.item.IsDependency && file.Info.Size <= maxRewrittenBytes && mayHoldPaths(c.item.Path, rel) {
		content, err := file.Bytes()
		if err != nil {
			return err
		}
		// A new mtime also makes Python drop what it compiled from the old text.
		if moved, changed := c.move.text(content); changed {
			return tree.Explain(os.WriteFile(c.copyOf(rel), moved, file.Info.Mode.Perm()), rel)
		}
	}
	return file.CloneTo(c.copyOf(rel))
}
