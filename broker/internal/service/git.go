package service

import (
	"context"
	"fmt"
	"strings"

	"devrunner/broker/internal/git"
	"devrunner/broker/internal/policy"
	pb "devrunner/proto/devrunner/v1"
)

type gitService struct {
	pb.UnsafeGitServiceServer
	*Core
}

func registerGit(core *Core) error {
	pb.RegisterGitServiceServer(core.Server, &gitService{Core: core})
	return nil
}

var changeNames = map[byte]string{
	git.Added: "added", git.Modified: "modified", git.Deleted: "deleted", git.Renamed: "renamed", git.TypeChanged: "typeChanged",
}

// readRepo asks one thing of the repository of the call's project.
func readRepo[Request, Result any](ctx context.Context, core *Core, ask func(*git.Repo, context.Context, Request) (Result, error), request Request) (result Result, err error) {
	repo, err := core.Git.Open(ctx, policy.ProjectOf(ctx).Tree)
	if err != nil {
		return result, err
	}
	return ask(repo, ctx, request)
}

func (s *gitService) GitStatus(ctx context.Context, request *pb.GitStatusRequest) (*pb.GitStatusResponse, error) {
	page, err := readRepo(ctx, s.Core, (*git.Repo).StatusPage, request.GetCursor())
	if err != nil {
		return nil, err
	}
	response := &pb.GitStatusResponse{
		Status: page.Short, Branch: optional(page.Head.Branch), Head: optional(page.Head.Commit),
		Upstream: optional(page.Upstream), Ahead: int32(page.Ahead), Behind: int32(page.Behind),
		Clean: page.Total+page.Hidden == 0, TotalEntries: int32(page.Total), ExcludedSensitiveFiles: int32(page.Hidden), NextCursor: optional(page.Next),
	}
	for _, change := range page.Changes {
		staged, unstaged := changeNames[change.Staged], changeNames[change.Unstaged]
		if change.Conflicted {
			staged, unstaged = "", "conflicted"
		} else if change.Unstaged == git.Untracked {
			unstaged = "untracked"
		}
		response.Entries = append(response.Entries, &pb.StatusEntry{Path: change.Path, OldPath: optional(change.OldPath), Staged: optional(staged), Unstaged: optional(unstaged)})
	}
	return response, nil
}

func (s *gitService) GitDiff(ctx context.Context, request *pb.GitDiffRequest) (*pb.GitDiffResponse, error) {
	page, err := readRepo(ctx, s.Core, (*git.Repo).Diff, git.DiffRequest{
		Staged: request.GetStaged(), BaseRef: request.GetBaseRef(), HeadRef: request.GetHeadRef(), MergeBase: request.GetMergeBase(),
		PageRequest: git.PageRequest{Path: request.GetPath(), Cursor: request.GetCursor(), MaxBytes: int(request.GetMaxBytes())},
	})
	return &pb.GitDiffResponse{Page: diffPageMessage(page)}, err
}

func diffPageMessage(page git.DiffPage) *pb.DiffPage {
	message := &pb.DiffPage{
		BaseCommit: optional(page.Base), HeadCommit: optional(page.Head), Diff: page.Patch,
		TotalFiles: int32(page.TotalFiles), Additions: int32(page.Additions), Deletions: int32(page.Deletions),
		ExcludedSensitiveFiles: int32(page.Hidden), TruncatedFiles: int32(page.Remaining), NextCursor: optional(page.Next),
	}
	for _, file := range page.Files {
		message.Files = append(message.Files, &pb.DiffFile{
			Path: file.Path, OldPath: optional(file.OldPath), Status: changeNames[file.Letter],
			Additions: int32(file.Additions), Deletions: int32(file.Deletions), Binary: optional(file.Binary), Omitted: optional(file.Omitted),
		})
	}
	return message
}

func (s *gitService) GitLog(ctx context.Context, request *pb.GitLogRequest) (*pb.GitLogResponse, error) {
	page, err := readRepo(ctx, s.Core, (*git.Repo).Log, git.LogRequest{
		Ref: request.GetRef(), BaseRef: request.GetBaseRef(), Path: request.GetPath(), Limit: int(request.GetLimit()), Cursor: request.GetCursor(),
	})
	response := &pb.GitLogResponse{Log: asLines(page.Commits), NextCursor: optional(page.Next)}
	for _, commit := range page.Commits {
		response.Commits = append(response.Commits, commitMessage(commit))
	}
	return response, err
}

func commitMessage(commit git.CommitInfo) *pb.CommitInfo {
	return &pb.CommitInfo{
		Commit: commit.ID, Parents: commit.Parents,
		Author: commit.Author, Email: commit.Email, Date: commit.Date, Subject: commit.Subject,
	}
}

func asLines[T fmt.Stringer](items []T) string {
	lines := make([]string, len(items))
	for i, item := range items {
		lines[i] = item.String()
	}
	return strings.Join(lines, "\n")
}

func (s *gitService) GitBranchList(ctx context.Context, request *pb.GitBranchListRequest) (*pb.GitBranchListResponse, error) {
	page, err := s.branchPage(ctx, request.GetCursor())
	return &pb.GitBranchListResponse{Page: page}, err
}

func (s *gitService) GitBranch(ctx context.Context, request *pb.GitBranchRequest) (*pb.GitBranchResponse, error) {
	page, err := s.branchPage(ctx, request.GetCursor())
	return &pb.GitBranchResponse{Page: page}, err
}

func (s *gitService) branchPage(ctx context.Context, cursor string) (*pb.BranchPage, error) {
	page, err := readRepo(ctx, s.Core, (*git.Repo).Branches, cursor)
	message := &pb.BranchPage{Branches: asLines(page.Branches), Current: optional(page.Head.Branch), NextCursor: optional(page.Next)}
	for _, branch := range page.Branches {
		message.Entries = append(message.Entries, &pb.BranchEntry{Name: branch.Name, Commit: branch.Commit, Subject: branch.Subject, Current: branch.Current})
	}
	return message, err
}

func (s *gitService) GitShow(ctx context.Context, request *pb.GitShowRequest) (*pb.GitShowResponse, error) {
	shown, err := readRepo(ctx, s.Core, (*git.Repo).Show, git.ShowRequest{
		Ref:         request.GetRef(),
		PageRequest: git.PageRequest{Path: request.GetPath(), Cursor: request.GetCursor(), MaxBytes: int(request.GetMaxBytes())},
	})
	return &pb.GitShowResponse{Info: commitMessage(shown.CommitInfo), Body: optional(shown.Body), Page: diffPageMessage(shown.DiffPage)}, err
}

func (s *gitService) GitBlame(ctx context.Context, request *pb.GitBlameRequest) (*pb.GitBlameResponse, error) {
	blamed, err := readRepo(ctx, s.Core, (*git.Repo).Blame, git.BlameRequest{
		Path: request.GetPath(), Ref: request.GetRef(), StartLine: int(request.GetStartLine()), EndLine: int(request.GetEndLine()),
	})
	response := &pb.GitBlameResponse{
		Path: blamed.Path, TotalLines: int32(blamed.TotalLines), ExcludedSensitiveLines: int32(blamed.Hidden), NextStartLine: optional(int32(blamed.NextLine)),
	}
	for _, hunk := range blamed.Hunks {
		response.Hunks = append(response.Hunks, &pb.BlameHunk{
			StartLine: int32(hunk.StartLine), EndLine: int32(hunk.EndLine), Text: hunk.Text,
			Commit: optional(hunk.Commit), Author: optional(hunk.Author), Date: optional(hunk.Date), Subject: hunk.Subject,
		})
	}
	return response, err
}
