package worktree

import (
	"cmp"
	"context"
	"os"
	"slices"

	"devrunner/broker/internal/clients"
	"devrunner/broker/internal/jobs"
	"devrunner/proto/fault"
)

// Landed says how a commit reached the owner's branch.
type Landed struct {
	// Commit is that branch's tip now.
	Commit  string
	Outcome string
	// Newer counts the commits that came after the landed one.
	Newer int
}

// Land merges exactly the commit that the owner was shown into the branch target, which must still be checked out.
func (m *Manager) Land(ctx context.Context, name, branch, commit, target string) (Landed, error) {
	pending, err := m.find(ctx, name, branch)
	if err != nil {
		return Landed{}, err
	}
	if err := pending.checkShown(ctx, commit); err != nil {
		return Landed{}, err
	}
	newer, err := pending.repo.CountAhead(ctx, commit, pending.Commit)
	if err != nil {
		return Landed{}, err
	}
	landed, err := m.merge(ctx, pending, commit, target)
	if err != nil {
		byHand := clients.ShellJoin("git", "-C", pending.project.Tree.Path(), "merge", commit)
		return Landed{}, fault.From(err).Then("To merge by hand, with your hooks and filters: %s", byHand)
	}
	landed.Newer = newer
	return landed, nil
}

func (m *Manager) merge(ctx context.Context, pending Pending, commit, target string) (Landed, error) {
	repo, folder := pending.repo, pending.project.Tree.Path()
	unlock, err := m.Journal.Lock(ctx, folder)
	if err != nil {
		return Landed{}, err
	}
	defer unlock()
	// Git writes by path, so no command may swap a folder for a link meanwhile.
	if release, err := m.Jobs.Hold(folder); err == nil {
		defer release()
	} else if slices.ContainsFunc(m.Jobs.Unfinished(folder), func(job *jobs.Job) bool { return job.Kind == jobs.Run }) {
		return Landed{}, err
	}
	head, err := repo.Head(ctx)
	switch {
	case err != nil:
		return Landed{}, err
	case head.Branch == "" || head.Commit == "":
		return Landed{}, fault.Conflict("LAND_NO_BRANCH", "The checkout is on a detached HEAD or an empty branch.")
	case head.Branch != cmp.Or(target, head.Branch):
		return Landed{}, fault.Conflict("REVIEW_STALE", "The checkout has switched from %s to %s since the review.", target, head.Branch)
	}
	if isMerged, err := repo.IsAncestor(ctx, commit, head.Commit); err != nil || isMerged {
		return Landed{Commit: head.Commit, Outcome: "already-merged"}, err
	}
	move, err := repo.PrepareMerge(ctx, commit, pending.Branch)
	if err != nil {
		return Landed{}, err
	}
	landed := Landed{Commit: move.To, Outcome: "merge"}
	if move.To == commit {
		landed.Outcome = "fast-forward"
	}
	return landed, m.move(pending.project, move, func(witness *os.File) error { return repo.Land(ctx, move, witness) })
}

// Drop gives up a branch and its worktree. It returns the branch's last commit, from which git can make it again.
func (m *Manager) Drop(ctx context.Context, name, branch string) (removed Removed, commit string, err error) {
	pending, err := m.find(ctx, name, branch)
	if err != nil {
		// A worktree may outlive its branch or its repository.
		if entry, _ := m.lookup(name); entry.Managed && branch == "" {
			removed, err = m.Remove(ctx, name, true)
		}
		return removed, "", err
	}
	if pending.Worktree != "" {
		if removed, err = m.Remove(ctx, pending.Worktree, true); err != nil {
			return removed, "", err
		}
	}
	unlock, err := m.lockBranch(ctx, pending.repo, pending.Branch)
	if err != nil {
		return removed, "", err
	}
	defer unlock()
	if pending.repo.IsCheckedOut(ctx, pending.Branch) {
		return removed, "", fault.Conflict("BRANCH_CHECKED_OUT", "%s is checked out, so it stays.", pending.Branch).Then("Switch that checkout to another branch first.")
	}
	if commit, err = pending.repo.BranchTip(ctx, pending.Branch); err != nil || commit == "" {
		return removed, "", err
	}
	return removed, commit, pending.repo.DeleteBranch(ctx, pending.Branch, commit)
}
