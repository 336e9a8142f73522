package git

import (
	"context"
	"fmt"
	"slices"
	"strings"
)

const maxListedBranches = 500

// Branch is a local branch.
type Branch struct {
	Name, Commit, ShortID string
	// Subject is empty for a root inside a larger repository, where the commit may be about something else.
	Subject string
	Current bool
}

// String is the branch as a line of tab-separated mark, name, short id and subject.
func (b Branch) String() string {
	mark := " "
	if b.Current {
		mark = "*"
	}
	return strings.Join([]string{mark, b.Name, b.ShortID, b.Subject}, "\t")
}

// BranchPage is a run of branches, by name.
type BranchPage struct {
	Head     Head
	Branches []Branch
	Next     string
}

// Branches returns one page of the local branches.
func (r *Repo) Branches(ctx context.Context, givenCursor string) (BranchPage, error) {
	head, err := r.Head(ctx)
	if err != nil {
		return BranchPage{}, err
	}
	listed, err := r.git(ctx, "for-each-ref", "--format=%(refname:lstrip=2)%00%(objectname)%00%(objectname:short)%00%(subject)", branchPrefix)
	if err != nil {
		return BranchPage{}, err
	}
	var branches []Branch
	var names []string
	for line := range strings.Lines(listed) {
		fields := strings.Split(strings.TrimSuffix(line, "\n"), "\x00")
		branch := Branch{Name: fields[0], Commit: fields[1], ShortID: fields[2], Current: fields[0] == head.Branch}
		if r.prefix == "" {
			branch.Subject = shorten(fields[3], maxFieldBytes)
		}
		branches, names = append(branches, branch), append(names, branch.Name)
	}
	at, err := resume(givenCursor, versionOf(names))
	if err != nil {
		return BranchPage{}, err
	}
	page, at := pageOf(branches, at, maxListedBranches, func(branch Branch) int { return len(branch.Name) + len(branch.Subject) })
	return BranchPage{Head: head, Branches: page, Next: at.unless(at.item == len(branches))}, nil
}

// Tracking is how a branch stands to its upstream, as of the owner's last fetch.
type Tracking struct {
	// Upstream is empty if the branch has none.
	Upstream      string
	Gone          bool
	Ahead, Behind int
}

func (r *Repo) tracking(ctx context.Context, head Head) (Tracking, error) {
	remote := r.settings.values["branch."+head.Branch+".remote"]
	name, isBranch := strings.CutPrefix(r.settings.values["branch."+head.Branch+".merge"], branchPrefix)
	namespace := branchPrefix
	if remote != "." {
		namespace, name = "refs/remotes/", remote+"/"+name
	}
	// A remote may also be a URL with a password in it, which is no valid name.
	if !isBranch || !isBranchName(name) {
		return Tracking{}, nil
	}
	tip, err := r.refTip(ctx, namespace+name)
	tracking := Tracking{Upstream: name, Gone: tip == "" || head.Commit == ""}
	if err != nil || tracking.Gone || tip == head.Commit {
		return tracking, err
	}
	between := head.Commit + "..." + tip
	counts, ok := r.runner.distances.Get(between)
	if !ok {
		if counts, err = r.git(ctx, "rev-list", "--left-right", "--count", between, "--"); err != nil {
			return tracking, err
		}
		r.runner.distances.Add(between, counts)
	}
	_, err = fmt.Sscan(counts, &tracking.Ahead, &tracking.Behind)
	return tracking, err
}

// header is the first line of git's short status.
func (t Tracking) header(head Head) string {
	line := "## " + head.Branch
	switch {
	case head.Branch == "":
		return "## HEAD (no branch)"
	case head.Commit == "":
		line = "## No commits yet on " + head.Branch
	}
	if t.Upstream != "" {
		line += "..." + t.Upstream
	}
	notes := slices.DeleteFunc([]string{fmt.Sprint("ahead ", t.Ahead), fmt.Sprint("behind ", t.Behind)}, func(note string) bool { return strings.HasSuffix(note, " 0") })
	if t.Gone {
		notes = []string{"gone"}
	}
	if len(notes) > 0 {
		line += " [" + strings.Join(notes, ", ") + "]"
	}
	return line
}
