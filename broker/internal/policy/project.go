package policy

import (
	"context"
	"slices"
	"strings"

	"devrunner/broker/internal/registry"
	"devrunner/broker/internal/tree"
	"devrunner/proto/fault"
)

// ManagedBranchPrefix starts the name of every branch that a client may create or commit to.
const ManagedBranchPrefix = "mcp/"

var alwaysProtected = []string{"main", "master"}

// Project is an open project with its current grants.
type Project struct {
	registry.Project
	// Tree reads the project's files. Its Path is the root's real path.
	Tree *tree.Root
	// IsWorkspace marks a folder that the owner serves for editing in place.
	IsWorkspace bool

	policy    *Policy
	onlyReads bool
}

// InWorktreeBase reports whether the project lies where managed worktrees are kept.
func (p *Project) InWorktreeBase() bool { return p.policy.roots.IsWorktree(p.Tree.Path()) }

// Writable returns the handle that changes the project's files, if its grants and its branch allow that.
func (p *Project) Writable(ctx context.Context) (*tree.Writer, error) {
	switch {
	case p.onlyReads:
		return nil, ErrNotPermitted
	case !p.Write:
		return nil, fault.Denied("PROJECT_READ_ONLY", "Project is read-only: %s", p.Name).
			Then("Call git_worktree_create and work in the project that it returns. The owner can also run `devrunner allow %s write`.", p.Name)
	case !p.IsWorkspace:
		if err := p.checkBranch(ctx); err != nil {
			return nil, err
		}
	}
	return p.Tree.AllowWrites(), nil
}

func (p *Project) checkBranch(ctx context.Context) error {
	checkout, err := p.policy.git.Describe(ctx, p.Tree)
	if err != nil {
		return err
	}
	const useWorktree = "Call git_worktree_create on the repository and work in the project that it returns."
	switch {
	case !checkout.IsGit && !p.Managed:
		return nil
	case checkout.IsGit && checkout.TopLevel != p.Tree.Path():
		return fault.Denied("PROJECT_NESTED", "The project is nested inside another Git worktree, so writes are refused.").Then(useWorktree)
	case checkout.Detached:
		return fault.Denied("DETACHED_HEAD", "Writes are refused on a detached HEAD.").Then(useWorktree)
	case slices.Contains(alwaysProtected, checkout.Branch) || slices.Contains(p.ProtectedBranches, checkout.Branch):
		return fault.Denied("PROTECTED_BRANCH", "Writes are refused on a protected branch: %s", checkout.Branch).Then(useWorktree)
	case p.Managed && !strings.HasPrefix(checkout.Branch, ManagedBranchPrefix):
		return fault.Denied("WORKTREE_BRANCH_NOT_MCP", "Managed worktrees require an mcp/* branch.").Then(useWorktree)
	}
	return nil
}
