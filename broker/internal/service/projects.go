package service

import (
	"context"

	"devrunner/broker/internal/paging"
	"devrunner/broker/internal/policy"
	"devrunner/broker/internal/registry"
	pb "devrunner/proto/devrunner/v1"
)

// agentsLines keeps a long AGENTS.md from crowding a model's context.
const agentsLines = 400

type projectService struct {
	pb.UnsafeProjectServiceServer
	*Core
}

func registerProjects(core *Core) error {
	pb.RegisterProjectServiceServer(core.Server, &projectService{Core: core})
	return nil
}

func modeOf(project registry.Project, readOnlyMode bool) string {
	if project.Write && !readOnlyMode {
		return "READ_WRITE"
	}
	return "READ_ONLY"
}

func (s *projectService) ListProjects(ctx context.Context, _ *pb.ListProjectsRequest) (*pb.ListProjectsResponse, error) {
	snapshot, err := s.Registry.Load()
	if err != nil {
		return nil, err
	}
	projects, problems := snapshot.List()
	if len(projects) == 0 && len(problems) > 0 {
		return nil, problems[0]
	}
	readOnlyMode := s.Policy.IsReadOnlyFor(policy.CallOf(ctx).Caller)
	response := &pb.ListProjectsResponse{}
	for _, project := range projects {
		source := "explicit"
		if project.Workspace != "" {
			source = "workspace"
		}
		response.Projects = append(response.Projects, &pb.ProjectSummary{
			Name: project.Name, Mode: modeOf(project, readOnlyMode), ManagedWorktree: project.Managed,
			SourceProject: optional(project.Source), Branch: optional(project.Branch), Source: source, Workspace: optional(project.Workspace),
		})
	}
	return response, nil
}

func (s *projectService) ProjectInfo(ctx context.Context, _ *pb.ProjectInfoRequest) (*pb.ProjectInfoResponse, error) {
	project := policy.ProjectOf(ctx)
	checkout, err := s.Git.Describe(ctx, project.Tree)
	if err != nil {
		return nil, err
	}
	response := &pb.ProjectInfoResponse{
		Root: project.Tree.Path(), Mode: modeOf(project.Project, s.Policy.IsReadOnlyFor(policy.CallOf(ctx).Caller)),
		ManagedWorktree: project.Managed, SourceProject: optional(project.Source), ConfiguredBranch: optional(project.Branch),
		Git:         &pb.Checkout{IsGit: checkout.IsGit, TopLevel: optional(checkout.TopLevel), Branch: optional(checkout.Branch), Detached: checkout.Detached},
		Permissions: describePermissions(project.Grants),
	}
	if page, err := readPage(ctx, workingFiles{project.Tree}, "AGENTS.md", paging.Request{Limit: agentsLines}); err == nil {
		response.AgentsMd, response.AgentsMdTruncated = &page.Content, optional(page.NextCursor != nil)
	}
	return response, nil
}
