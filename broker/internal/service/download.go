package service

import (
	"context"
	"fmt"

	"devrunner/broker/internal/audit"
	"devrunner/broker/internal/download"
	"devrunner/broker/internal/edit"
	"devrunner/broker/internal/jobs"
	"devrunner/broker/internal/policy"
	pb "devrunner/proto/devrunner/v1"
)

type downloadService struct {
	pb.UnsafeDownloadServiceServer
	*Core
}

func registerDownload(core *Core) error {
	pb.RegisterDownloadServiceServer(core.Server, &downloadService{Core: core})
	return nil
}

func (s *downloadService) DownloadFile(ctx context.Context, request *pb.DownloadFileRequest) (*pb.DownloadFileResponse, error) {
	call := *policy.CallOf(ctx)
	howToGrant := "devrunner allow " + call.Project.Name + " download"
	if call.Project.IsWorkspace {
		howToGrant = "devrunner serve --workspace DIR --allow-download"
	}
	target, err := download.Permit(request.GetUrl(), call.Project.DownloadHosts, howToGrant)
	audit.Note(ctx, audit.Fields{"host": audit.Clip(target.Host)})
	if err != nil {
		return nil, err
	}
	// No request is sent for a file that could not be saved.
	planned, err := s.saveDownload(ctx, request.GetPath(), nil, true)
	if err != nil {
		return nil, err
	}
	job, _, err := s.Jobs.Start(jobs.Spec{
		Kind: jobs.Download, Root: call.Project.Tree.Path(), Project: call.Project.Name,
		Title: "download " + planned.Path + " from " + target.Host, Key: planned.Path + "\x00" + request.GetUrl(),
		Work: func(ctx context.Context, job *jobs.Job) (any, error) {
			return s.fetchInto(ctx, job, call, target, request)
		},
	})
	if err != nil {
		return nil, err
	}
	done, err := job.Wait(ctx, jobs.MaxPatience, nil)
	if err != nil || !done {
		return &pb.DownloadFileResponse{Path: planned.Path, Running: true, JobId: &job.ID}, err
	}
	return jobs.Result[*pb.DownloadFileResponse](job)
}

func (s *downloadService) fetchInto(ctx context.Context, job *jobs.Job, call policy.Call, target download.Target, request *pb.DownloadFileRequest) (*pb.DownloadFileResponse, error) {
	body, err := target.Fetch(ctx, download.DefaultLimits, func(received int) { job.SetProgress(fmt.Sprintf("%d KiB received", received>>10)) })
	if err != nil {
		return nil, err
	}
	// The owner may have withdrawn a grant meanwhile.
	if err := s.Policy.Admit(&call, request); err != nil {
		return nil, err
	}
	saved, err := s.saveDownload(policy.WithCall(ctx, &call), request.GetPath(), body, false)
	if err != nil {
		return nil, err
	}
	return &pb.DownloadFileResponse{Project: call.Project.Name, Path: saved.Path, Bytes: &saved.Size, Sha256: &saved.Hash, ChangeId: &saved.change.ID}, nil
}

func (s *downloadService) saveDownload(ctx context.Context, path string, body []byte, dryRun bool) (editOutcome, error) {
	return s.changeOne(ctx, dryRun, func(batch *edit.Batch) (edit.File, error) { return batch.CreateBytes(path, body) })
}
