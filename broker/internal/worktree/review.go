package worktree

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"devrunner/broker/internal/git"
	"devrunner/broker/internal/policy"
	"devrunner/broker/internal/registry"
	"devrunner/proto/fault"
)

const maxReviewedCommits = 200

// Pending is a client's branch that waits for the owner.
type Pending struct {
	git.Tip
	Source string
	// Worktree is empty if the branch has none.
	Worktree string
	// Target is what the source has checked out.
	Target git.Head
	// Ahead counts the commits that Target lacks.
	Ahead int

	project *policy.Project
	repo    *git.Repo
}

// ListPending lists the worktrees and unmerged mcp/* branches of one project, or of all if name is empty.
func (m *Manager) ListPending(ctx context.Context, name string) (pending []Pending, problems []string, err error) {
	snapshot, err := m.Registry.Load()
	if name == "" && fault.Is(err, registry.CodeNotFound) {
		return nil, nil, nil
	} else if err != nil {
		return nil, nil, err
	}
	if name != "" {
		entry, err := snapshot.Lookup(name)
		if err != nil {
			return nil, nil, err
		}
		pending, err = m.branchesOf(ctx, cmp.Or(entry.Source, name), "", snapshot)
		return slices.DeleteFunc(pending, func(p Pending) bool { return entry.Managed && p.Worktree != entry.Name || !p.isWaiting() }), nil, err
	}
	projects, _ := snapshot.List()
	for _, project := range projects {
		if project.Managed {
			continue
		}
		found, err := m.branchesOf(ctx, project.ID, "", snapshot)
		if err != nil && !fault.Is(err, git.CodeNotARepository) && !fault.Is(err, codeNested) {
			problems = append(problems, project.Name+": "+fault.From(err).Cause)
		}
		pending = append(pending, slices.DeleteFunc(found, func(p Pending) bool { return !p.isWaiting() })...)
	}
	return pending, problems, ctx.Err()
}

func (p Pending) isWaiting() bool { return p.Ahead > 0 || p.Worktree != "" }

// branchesOf describes one mcp/* branch of a source project, or all if only is empty.
func (m *Manager) branchesOf(ctx context.Context, name, only string, snapshot *registry.Snapshot) ([]Pending, error) {
	source, err := m.Policy.Open(name)
	if err != nil {
		return nil, err
	}
	repo, err := m.openWhole(ctx, source)
	if err != nil {
		return nil, err
	}
	tips, err := repo.Tips(ctx, policy.ManagedBranchPrefix)
	tips = slices.DeleteFunc(tips, func(tip git.Tip) bool { return only != "" && tip.Branch != only })
	if err != nil || len(tips) == 0 {
		return nil, err
	}
	target, err := repo.Head(ctx)
	if err != nil {
		return nil, err
	}
	// Landed branches pile up, and one question settles them all.
	merged, err := repo.MergedTips(ctx, policy.ManagedBranchPrefix, target.Commit)
	if err != nil {
		return nil, err
	}
	worktrees := map[string]string{}
	projects, _ := snapshot.List()
	for _, project := range projects {
		if project.Managed {
			if owner, err := snapshot.Lookup(project.Source); err == nil && owner.ID == source.ID {
				worktrees[project.Branch] = project.Name
			}
		}
	}
	branches := make([]Pending, len(tips))
	for i, tip := range tips {
		branches[i] = Pending{Tip: tip, Source: source.Name, Worktree: worktrees[tip.Branch], Target: target, project: source, repo: repo}
		if _, isMerged := slices.BinarySearch(merged, tip.Commit); isMerged {
			continue
		}
		if branches[i].Ahead, err = repo.CountAhead(ctx, target.Commit, tip.Commit); err != nil {
			return nil, err
		}
	}
	return branches, nil
}

// find returns the branch that the owner means: a worktree's, the named one, or a project's only pending one.
func (m *Manager) find(ctx context.Context, name, branch string) (Pending, error) {
	snapshot, err := m.Registry.Load()
	if err != nil {
		return Pending{}, err
	}
	entry, err := snapshot.Lookup(name)
	if err != nil {
		return Pending{}, err
	}
	source := name
	if entry.Managed {
		source, branch = entry.Source, cmp.Or(branch, entry.Branch)
	}
	branches, err := m.branchesOf(ctx, source, branch, snapshot)
	if err != nil {
		return Pending{}, err
	}
	branches = slices.DeleteFunc(branches, func(p Pending) bool { return branch == "" && !p.isWaiting() })
	switch len(branches) {
	case 0:
		return Pending{}, fault.NotFound("NOTHING_PENDING", "%s has no %s.", source, cmp.Or(branch, "pending branch")).Then("`devrunner review` lists what is pending.")
	case 1:
		return branches[0], nil
	}
	var names []string
	for _, p := range branches {
		names = append(names, p.Branch)
	}
	return Pending{}, fault.Invalid("BRANCH_AMBIGUOUS", "%s has several pending branches: %s", name, git.NameSome(names)).Then("Name one with --branch.")
}

// checkShown refuses a commit that is not the branch's own.
func (p Pending) checkShown(ctx context.Context, commit string) error {
	id, err := p.repo.Resolve(ctx, commit)
	isOwn := false
	if err == nil && id == commit {
		isOwn, err = p.repo.IsAncestor(ctx, commit, p.Commit)
	}
	if err == nil && !isOwn {
		return fault.Conflict("REVIEW_STALE", "%.64s is not the full id of a commit on %s.", commit, p.Branch).Then("Review the branch again.")
	}
	return err
}

// Review is what landing a branch would bring.
type Review struct {
	Pending
	Diff        git.DiffPage
	Commits     []git.CommitInfo
	Warnings    []Warning
	Uncommitted int
}

// Review describes a branch up to commit, or to its tip if that is empty. With a cursor it returns only a further page of the diff.
func (m *Manager) Review(ctx context.Context, name, branch, commit, cursor string) (review Review, err error) {
	if review.Pending, err = m.find(ctx, name, branch); err != nil {
		return review, err
	}
	if commit != "" {
		if err := review.checkShown(ctx, commit); err != nil {
			return review, err
		}
		review.Commit = commit
	}
	repo, base := review.repo, cmp.Or(review.Target.Commit, "HEAD")
	review.Diff, err = repo.Diff(ctx, git.DiffRequest{BaseRef: base, HeadRef: review.Commit, MergeBase: true, PageRequest: git.PageRequest{Cursor: cursor}})
	if err != nil || cursor != "" {
		return review, err
	}
	history, err := repo.Log(ctx, git.LogRequest{Ref: review.Commit, BaseRef: base, Limit: maxReviewedCommits})
	if err != nil {
		return review, err
	}
	review.Commits = history.Commits
	if review.Warnings, err = m.warnings(ctx, review.Pending, review.Diff.Base); err != nil {
		return review, err
	}
	if hidden := review.Diff.Hidden; hidden > 0 {
		review.Warnings = append(review.Warnings, Warning{Kind: "sensitive", Detail: fmt.Sprintf("%d sensitive files change and are not shown; only git itself can merge this", hidden)})
	}
	review.Uncommitted = m.countUncommitted(ctx, review.Worktree)
	return review, nil
}

// countUncommitted is 0 for a worktree that is missing or broken: its branch can be reviewed all the same.
func (m *Manager) countUncommitted(ctx context.Context, name string) int {
	worktree, err := m.Policy.Open(name)
	if err != nil {
		return 0
	}
	repo, err := m.Git.Open(ctx, worktree.Tree)
	if err != nil {
		return 0
	}
	status, err := repo.Status(ctx)
	if err != nil {
		return 0
	}
	return len(status.Changes)
}
