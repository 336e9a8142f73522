package git

import (
	"context"
	"slices"
	"strings"
)

const maxListedChanges = 1000

// StatusPage is one page of a status, as a client may see it.
type StatusPage struct {
	Head Head
	Tracking
	// Short is the page in git's short format, with its ## header.
	Short   string
	Changes []Change
	// Total counts the changes on all pages. Hidden counts those left out.
	Total, Hidden int
	Next          string
}

// StatusPage returns one page of the status, without its sensitive paths.
func (r *Repo) StatusPage(ctx context.Context, givenCursor string) (StatusPage, error) {
	status, err := r.Status(ctx)
	if err != nil {
		return StatusPage{}, err
	}
	page := StatusPage{Head: status.Head, Hidden: len(status.Changes)}
	if page.Tracking, err = r.tracking(ctx, status.Head); err != nil {
		return StatusPage{}, err
	}
	visible := slices.DeleteFunc(status.Changes, func(change Change) bool { return change.Hidden })
	page.Total, page.Hidden = len(visible), page.Hidden-len(visible)
	lines := make([]string, len(visible))
	for i, change := range visible {
		lines[i] = change.String()
	}
	at, err := resume(givenCursor, versionOf(lines))
	if err != nil {
		return StatusPage{}, err
	}
	shown, at := pageOf(lines, at, maxListedChanges, func(line string) int { return len(line) })
	page.Changes, page.Next = visible[at.item-len(shown):at.item], at.unless(at.item == len(visible))
	page.Short = strings.Join(append([]string{page.header(status.Head)}, shown...), "\n")
	return page, nil
}
