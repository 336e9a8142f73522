package git

import (
	"context"
	"runtime"
	"strings"

	"golang.org/x/sync/errgroup"

	"devrunner/broker/internal/tree"
)

// maxConvertedBytes bounds a file that is copied for git to convert or compare.
const maxConvertedBytes = 64 << 20

// suspect is a tracked file whose stat data cannot say whether it has changed.
type suspect struct {
	rel   string
	entry indexEntry
	info  tree.Info
	// isClean is the verdict, and isOpaque marks a file that tree does not open.
	isClean, isOpaque bool
}

// compareContent gives each suspect its verdict. A file that cannot be read counts as changed.
func (r *Repo) compareContent(ctx context.Context, suspects []*suspect) error {
	var hashing errgroup.Group
	hashing.SetLimit(runtime.GOMAXPROCS(0))
	for _, s := range suspects {
		if ctx.Err() == nil {
			hashing.Go(func() error { return r.compareBytes(ctx, s, false) })
		}
	}
	if err := hashing.Wait(); err != nil || ctx.Err() != nil {
		return ctx.Err()
	}
	var opaque, different []*suspect
	for _, s := range suspects {
		if s.isOpaque && s.info.Mode.IsRegular() {
			opaque = append(opaque, s)
		} else if !s.isClean && s.info.Mode.IsRegular() {
			different = append(different, s)
		}
	}
	if err := r.compareOpaque(ctx, opaque); err != nil {
		return err
	}
	return r.compareConverted(ctx, different)
}

func (r *Repo) compareBytes(ctx context.Context, s *suspect, asPointer bool) error {
	file, err := r.openWorking(s.rel, s.info.Mode)
	if err != nil {
		s.isOpaque = isRefused(err)
		return nil
	}
	defer file.close()
	if asPointer {
		file, err = asLFSPointer(ctx, file)
	}
	if err == nil {
		id, err := r.objectID(ctx, "blob", file.size, file.reader())
		s.isClean = err == nil && id == s.entry.id()
	}
	return ctx.Err()
}

// compareOpaque has git hash the files that the broker may not read. All that comes of it is whether each has changed.
func (r *Repo) compareOpaque(ctx context.Context, suspects []*suspect) error {
	for len(suspects) > 0 {
		var paths strings.Builder
		for _, s := range suspects {
			paths.WriteString(quotePath(s.entry.path) + "\n")
		}
		request := command{args: []string{"hash-object", "--stdin-paths"}, stdin: strings.NewReader(paths.String()), workTree: r.TopLevel}
		output, err := r.run(ctx, request)
		if err != nil && !exitedWith(err, 128) {
			return err
		}
		ids := strings.Fields(string(output))
		for i, id := range ids {
			suspects[i].isClean = id == suspects[i].entry.id()
		}
		// Git stops at a file that it cannot read.
		suspects = suspects[min(len(ids)+1, len(suspects)):]
	}
	return nil
}

// compareConverted clears the files that differ from their blobs only by git's own conversion.
func (r *Repo) compareConverted(ctx context.Context, suspects []*suspect) error {
	if len(suspects) == 0 {
		return nil
	}
	mirror, err := r.newMirror()
	if err != nil {
		return err
	}
	defer mirror.close()
	rels := make([]string, len(suspects))
	for i, s := range suspects {
		rels[i] = s.rel
	}
	conversions, err := mirror.conversions(ctx, rels)
	if err != nil {
		return err
	}
	copied := map[string]*suspect{}
	var entries []indexEntry
	for _, s := range suspects {
		switch conversion := conversions[s.rel]; {
		case conversion.filter == lfsFilter:
			err = r.compareBytes(ctx, s, true)
		case conversion.rewrites && s.info.Size <= maxConvertedBytes:
			if file, openErr := r.openWorking(s.rel, s.info.Mode); openErr == nil {
				err = mirror.put(s.rel, file.mode, file.reader())
				file.close()
				copied[s.entry.path], entries = s, append(entries, newEntry(s.entry.path, s.entry.mode(), s.entry.id(), 0))
			}
		}
		if err != nil {
			return err
		}
	}
	if len(entries) == 0 {
		return nil
	}
	refreshed, err := mirror.refresh(ctx, entries)
	for _, entry := range refreshed {
		copied[entry.path].isClean = entry.time(8) != 0
	}
	return err
}

// refresh has git fill in the stat data of those entries whose files it finds unchanged.
func (m *mirror) refresh(ctx context.Context, entries []indexEntry) ([]indexEntry, error) {
	if err := m.setIndex(entries); err != nil {
		return nil, err
	}
	if _, err := m.repo.run(ctx, m.command("update-index", "-q", "--refresh")); err != nil {
		return nil, err
	}
	content, err := readMetadata(m.indexFile(), maxIndexBytes)
	if err != nil {
		return nil, err
	}
	return parseIndex(string(content), m.repo.idLength())
}
