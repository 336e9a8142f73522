package service

import (
	"context"
	"fmt"

	"devrunner/broker/internal/audit"
	"devrunner/broker/internal/policy"
	"devrunner/broker/internal/worktree"
	pb "devrunner/proto/devrunner/v1"
	"devrunner/proto/fault"
)

const maxListedDependencies = 100

type worktreeService struct {
	pb.UnsafeWorktreeServiceServer
	pb.UnsafeReviewAdminServiceServer
	worktrees *worktree.Manager
}

func registerWorktrees(core *Core) error {
	service := &worktreeService{worktrees: &worktree.Manager{
		Paths: core.Paths, Registry: core.Registry, Policy: core.Policy, Git: core.Git,
		Jobs: core.Jobs, Journal: core.Journal, Inventories: core.Inventories, Log: core.Log,
	}}
	service.worktrees.Start()
	// Recovery has waited for the gits that still needed their files.
	go core.Git.ClearLeftovers()
	pb.RegisterWorktreeServiceServer(core.Server, service)
	pb.RegisterReviewAdminServiceServer(core.Server, service)
	return nil
}

func (s *worktreeService) GitCreateBranch(ctx context.Context, request *pb.GitCreateBranchRequest) (*pb.GitCreateBranchResponse, error) {
	commit, err := s.worktrees.CreateBranch(ctx, policy.ProjectOf(ctx), request.GetBranch(), request.GetBaseRef())
	return &pb.GitCreateBranchResponse{Branch: request.GetBranch(), BaseRef: request.GetBaseRef(), Created: true, CommitId: commit}, err
}

func (s *worktreeService) GitWorktreeCreate(ctx context.Context, request *pb.GitWorktreeCreateRequest) (*pb.GitWorktreeCreateResponse, error) {
	created, err := s.worktrees.Create(ctx, worktree.CreateRequest{
		Source: policy.ProjectOf(ctx), SourceName: request.GetProject(),
		Branch: request.GetBranch(), BaseRef: request.GetBaseRef(), IncludeUncommitted: request.GetIncludeUncommitted(),
	})
	if err != nil {
		return nil, err
	}
	response := &pb.GitWorktreeCreateResponse{
		SourceProject: request.GetProject(), Project: created.Name, Branch: request.GetBranch(), Root: created.Folder,
		Mode: "READ_WRITE", Created: created.Checkout == nil, Dependencies: created.Paths[:min(len(created.Paths), maxListedDependencies)],
		UncommittedFiles: int32(created.Uncommitted), ExcludedSensitiveFiles: int32(created.Hidden),
	}
	switch {
	case created.Checkout != nil:
		response.JobId = &created.Checkout.ID
		response.Note = optional(fmt.Sprintf("The checkout goes on. Wait with job_output in the project %s; the worktree can be used once that job ends.", request.GetProject()))
	case created.Dependencies != nil:
		response.JobId = &created.Dependencies.ID
		response.Note = optional("Dependencies are still being copied. Read and edit now; a run waits for them.")
	case created.Failure != nil:
		response.Note = optional("Some dependencies could not be copied. " + fault.From(created.Failure).Error())
	}
	return response, nil
}

func (s *worktreeService) GitWorktreeRemove(ctx context.Context, request *pb.GitWorktreeRemoveRequest) (*pb.GitWorktreeRemoveResponse, error) {
	audit.Note(ctx, audit.Fields{"project": audit.Clip(request.GetWorktree())})
	removed, err := s.worktrees.Remove(ctx, request.GetWorktree(), false)
	return &pb.GitWorktreeRemoveResponse{
		Project: request.GetWorktree(), SourceProject: removed.Source, Branch: optional(removed.Branch),
		Removed: true, BranchRetained: true, SavedTo: optional(removed.SavedTo),
	}, err
}

func (s *worktreeService) GitCommit(ctx context.Context, request *pb.GitCommitRequest) (*pb.GitCommitResponse, error) {
	call := policy.CallOf(ctx)
	if call.Project.IsWorkspace && !call.Confirmed && !call.Grant.GetAllowCommit() {
		return nil, fault.Denied("COMMIT_NOT_CONFIRMED", "A commit in a workspace needs confirmation: the header `x-confirm: true`.").
			Then("Ask the owner to send that header, or to start `devrunner serve` with --allow-commit.")
	}
	commit, err := s.worktrees.Commit(ctx, call.Project, request.GetMessage(), request.GetPaths())
	if err != nil {
		return nil, err
	}
	audit.Note(ctx, audit.Fields{"branch": commit.Branch, "commit": commit.To})
	return &pb.GitCommitResponse{
		Branch: optional(commit.Branch), Commit: commit.ShortID, Output: commit.Summary,
		CommitId: commit.To, Files: commit.Files, ExcludedSensitiveFiles: int32(commit.Hidden),
	}, nil
}
