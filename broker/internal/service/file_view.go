package service

import (
	"context"
	"strings"

	"devrunner/broker/internal/git"
	"devrunner/broker/internal/paging"
	"devrunner/broker/internal/policy"
	"devrunner/broker/internal/tree"
)

// fileView is a project's files, as they are on disk or as a commit has them. Paths are as a caller gave them.
type fileView interface {
	// withSource lends use one file.
	withSource(ctx context.Context, given string, use func(paging.Source) error) error
	// list fills a listing and returns the folder's real path.
	list(ctx context.Context, given string, recursive bool, listing *paging.Listing) (string, error)
}

func (c *Core) viewAt(ctx context.Context, ref string) (fileView, error) {
	root := policy.ProjectOf(ctx).Tree
	if ref == "" {
		return workingFiles{root}, nil
	}
	revision, err := c.Git.At(ctx, root, ref)
	return committedFiles{revision}, err
}

type workingFiles struct{ root *tree.Root }

func (w workingFiles) withSource(_ context.Context, given string, use func(paging.Source) error) error {
	file, err := w.root.OpenFile(given)
	if err != nil {
		return err
	}
	defer file.Close()
	source, err := paging.FromFile(file)
	if err != nil {
		return err
	}
	return use(source)
}

func (w workingFiles) list(ctx context.Context, given string, _ bool, listing *paging.Listing) (string, error) {
	folder, err := w.root.Resolve(given, tree.FollowLinks)
	if err != nil {
		return "", err
	}
	return folder.Path, w.root.Walk(ctx, folder.Path, func(dir *tree.Dir, entry tree.Entry) error {
		return listing.Add(strings.TrimPrefix(tree.Join(dir.Path, entry.Name), folder.Path+"/"), entry.Type, entry.Hidden)
	})
}

type committedFiles struct{ revision *git.Revision }

func (c committedFiles) withSource(ctx context.Context, given string, use func(paging.Source) error) error {
	blob, err := c.revision.Open(ctx, given)
	if err != nil {
		return err
	}
	return use(paging.Source{Path: blob.Path, ReaderAt: blob.ReaderAt, Size: blob.Size, KnownHash: blob.SHA256})
}

func (c committedFiles) list(ctx context.Context, given string, recursive bool, listing *paging.Listing) (string, error) {
	folder, err := c.revision.Resolve(ctx, given, tree.FollowLinks)
	if err != nil {
		return "", err
	}
	return folder.Path, c.revision.Walk(ctx, folder, recursive, func(entry git.Entry) error {
		return listing.Add(strings.TrimPrefix(entry.Path, folder.Path+"/"), entry.Mode, entry.Hidden)
	})
}
