package service

import (
	"context"
	"time"

	"devrunner/broker/internal/audit"
	"devrunner/broker/internal/policy"
	pb "devrunner/proto/devrunner/v1"
)

const (
	remainingShown = 10
	changesListed  = 200
	pathsShown     = 5
)

func (s *changeService) Undo(ctx context.Context, request *pb.UndoRequest) (*pb.UndoResponse, error) {
	undone, err := s.undo(ctx, policy.ProjectOf(ctx), request.GetChangeId())
	return &pb.UndoResponse{Undone: undone}, err
}

func (s *changeService) undo(ctx context.Context, project *policy.Project, id string) (*pb.Undone, error) {
	writer, err := project.Writable(ctx)
	if err != nil {
		return nil, err
	}
	change, err := s.Journal.Undo(ctx, writer, id)
	if err != nil {
		return nil, err
	}
	audit.Note(ctx, audit.Fields{"changeId": change.ID})
	return &pb.Undone{UndoneChangeId: change.Undoes, ChangeId: change.ID, Files: describePaths(change), Remaining: s.standing(project, remainingShown)}, nil
}

func (s *changeService) standing(project *policy.Project, limit int) []*pb.ChangeSummary {
	var summaries []*pb.ChangeSummary
	for _, change := range s.Journal.Standing(project.Tree.Path(), limit) {
		paths := describePaths(change.Change)
		summary := &pb.ChangeSummary{ChangeId: change.ID, Tool: change.Tool, Time: change.Time.UTC().Format(time.RFC3339), PathCount: int32(len(paths))}
		for _, changed := range paths[:min(len(paths), pathsShown)] {
			if !project.Tree.Rule().Hides(changed.GetPath(), false) {
				summary.Paths = append(summary.Paths, changed.GetPath())
			}
		}
		summaries = append(summaries, summary)
	}
	return summaries
}

func (s *changeService) open(scope *pb.ChangeScope) (*policy.Project, error) {
	if scope.GetFolder() != "" {
		return s.Policy.OpenWorkspace(scope.GetFolder(), nil)
	}
	return s.Policy.Open(scope.GetName())
}

func (s *changeService) ListChanges(_ context.Context, request *pb.ListChangesRequest) (*pb.ListChangesResponse, error) {
	project, err := s.open(request.GetScope())
	if err != nil {
		return nil, err
	}
	return &pb.ListChangesResponse{Changes: s.standing(project, changesListed)}, nil
}

func (s *changeService) UndoChange(ctx context.Context, request *pb.UndoChangeRequest) (*pb.UndoChangeResponse, error) {
	project, err := s.open(request.GetScope())
	if err != nil {
		return nil, err
	}
	undone, err := s.undo(ctx, project, request.GetChangeId())
	return &pb.UndoChangeResponse{Undone: undone}, err
}
