package worktree

import (
	"context"
	"os"

	"devrunner/broker/internal/git"
	"devrunner/broker/internal/policy"
	"devrunner/broker/internal/tree"
	"devrunner/proto/fault"
)

// Commit commits in a managed worktree or in a workspace.
func (m *Manager) Commit(ctx context.Context, project *policy.Project, message string, paths []string) (*git.Commit, error) {
	if !project.IsWorkspace && (!project.Managed || !project.InWorktreeBase()) {
		return nil, fault.Denied("WORKTREE_NOT_MANAGED", "Commits are allowed only in runner-managed worktrees.").
			Then("Call git_worktree_create and work in the project that it returns.")
	}
	unlock, err := m.Journal.Lock(ctx, project.Tree.Path())
	if err != nil {
		return nil, err
	}
	defer unlock()
	if !project.Tree.IsCurrent() {
		return nil, fault.NotFound(tree.CodeNotFound, "The project's folder has just been removed.").Then("Call list_projects.")
	}
	if _, err := project.Writable(ctx); err != nil {
		return nil, err
	}
	repo, err := m.Git.Open(ctx, project.Tree)
	if err != nil {
		return nil, err
	}
	commit, err := repo.PrepareCommit(ctx, git.CommitRequest{Message: message, Paths: paths, RefuseStagedSecrets: !project.IsWorkspace})
	if err != nil {
		return nil, err
	}
	return commit, m.move(project, commit.Move, func(witness *os.File) error { return repo.Publish(ctx, commit, witness) })
}

// move runs the step that moves a checkout's index and branch, so that the next broker can finish it.
// The caller holds the journal's lock on the project.
func (m *Manager) move(project *policy.Project, move git.Move, step func(witness *os.File) error) error {
	record := &intent{Folder: project.Tree.Path(), Move: &move}
	if err := m.begin(kindMove, record); err != nil {
		return err
	}
	defer record.end()
	return step(record.witness)
}
