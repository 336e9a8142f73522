package service

import (
	"context"
	"time"

	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"

	"devrunner/broker/internal/jobs"
	"devrunner/broker/internal/policy"
	pb "devrunner/proto/devrunner/v1"
	"devrunner/proto/fault"
)

// pageBytes is how much of each stream one page of a job's output holds.
const pageBytes = 100 << 10

func (s *runService) JobOutput(request *pb.JobOutputRequest, stream pb.RunService_JobOutputServer) error {
	ctx := stream.Context()
	job, err := s.Jobs.Find(policy.ProjectOf(ctx).Tree.Path(), request.GetJobId())
	if err != nil {
		return err
	}
	from, err := job.ParseCursor(request.GetCursor())
	if err != nil {
		return err
	}
	patience := time.Duration(request.GetWaitSeconds()) * time.Second
	if end := job.End(); max(end[jobs.Stdout]-from[jobs.Stdout], end[jobs.Stderr]-from[jobs.Stderr]) > pageBytes {
		patience = 0
	}
	done, err := job.Wait(ctx, patience, func(text string) { _ = stream.Send(&pb.JobOutputResponse{Progress: text}) })
	if err != nil {
		return err
	}
	response := &pb.JobOutputResponse{}
	if response.Run, err = describeJob(job, done); err != nil {
		return err
	}
	setOutput(response.GetRun(), job.Read(from, pageBytes))
	if _, progress := job.Status(); !done {
		response.Status = optional(progress)
	} else if result, _ := jobs.Result[proto.Message](job); result != nil && job.Kind != jobs.Run {
		response.Result = new(protojson.MarshalOptions{}.Format(result))
	}
	return stream.Send(response)
}

func (s *runService) JobCancel(ctx context.Context, request *pb.JobCancelRequest) (*pb.JobCancelResponse, error) {
	job, err := s.Jobs.Find(policy.ProjectOf(ctx).Tree.Path(), request.GetJobId())
	if err != nil {
		return nil, err
	}
	job.Cancel(jobs.ErrCancelled)
	done, err := job.Wait(ctx, jobs.MaxPatience, nil)
	result, failure := jobs.Result[*pb.RunResult](job)
	return &pb.JobCancelResponse{JobId: job.ID, Cancelled: !done || result.GetCancelled() || fault.Is(failure, jobs.ErrCancelled.Code), Running: !done}, err
}

// describeJob returns a job's state without its output, or the error with which it ended.
func describeJob(job *jobs.Job, done bool) (*pb.RunResult, error) {
	if !done {
		result := describeUnfinished(job)
		result.Hints = append(result.Hints, "The job goes on. Call job_output with its jobId and this cursor.")
		return result, nil
	}
	result, err := jobs.Result[*pb.RunResult](job)
	if err != nil {
		return nil, err
	}
	if result == nil {
		return &pb.RunResult{JobId: job.ID, Decision: "EXECUTED", ExitCode: new(int32(0)), DescendantState: notChecked}, nil
	}
	return proto.CloneOf(result), nil
}

const notChecked = "not-checked"

func describeUnfinished(job *jobs.Job) *pb.RunResult {
	result := &pb.RunResult{}
	if base, isRun := job.Detail.(*pb.RunResult); isRun {
		result = proto.CloneOf(base)
	}
	result.JobId, result.Running, result.Decision, result.DescendantState = job.ID, true, "RUNNING", notChecked
	result.StartedAt, result.DurationMs = job.CreatedAt.UTC().Format(isoMillis), int32(time.Since(job.CreatedAt).Milliseconds())
	if state, _ := job.Status(); state == jobs.Queued {
		result.Decision = "QUEUED"
	}
	return result
}

func setOutput(result *pb.RunResult, page jobs.Page) {
	result.Stdout, result.Stderr, result.Cursor = page.Text[jobs.Stdout], page.Text[jobs.Stderr], page.Next.String()
	result.StdoutTruncated, result.StderrTruncated = page.More[jobs.Stdout], page.More[jobs.Stderr]
	result.More = page.More[jobs.Stdout] || page.More[jobs.Stderr]
}
