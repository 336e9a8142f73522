package service

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"devrunner/broker/internal/jobs"
	"devrunner/broker/internal/registry"
	"devrunner/broker/internal/sandbox"
	"devrunner/broker/internal/scripts"
	"devrunner/broker/internal/toolchain/known"
	"devrunner/broker/internal/tree"
	pb "devrunner/proto/devrunner/v1"
	"devrunner/proto/fault"
)

const versionsAtOnce = 4

func (s *runService) ShowScripts(_ context.Context, request *pb.ShowScriptsRequest) (*pb.ShowScriptsResponse, error) {
	project, err := s.Policy.Open(request.GetName())
	if err != nil {
		return nil, err
	}
	pkg, err := loadPackage(project, request.GetCwd())
	if err != nil {
		return nil, err
	}
	response := &pb.ShowScriptsResponse{}
	if err := pkg.CheckManager(); err != nil {
		response.Problem = fault.From(err).Cause
	}
	for _, name := range pkg.Names() {
		shown := &pb.ShownScript{Name: name, Command: pkg.Commands[name], Sha256: pkg.Hash(name), Hooks: pkg.Hooks(name), State: "unapproved"}
		switch refusal := pkg.Check(name, project.Scripts[pkg.Folder], project.Name); {
		case pkg.InstallCategory(name) != "":
			shown.State = "denied"
		case !project.RunScripts:
		case refusal == nil:
			shown.State = "approved"
		case fault.Is(refusal, scripts.CodeChanged):
			shown.State = "changed"
		}
		response.Scripts = append(response.Scripts, shown)
	}
	return response, nil
}

func (s *runService) ApproveScripts(_ context.Context, request *pb.ApproveScriptsRequest) (*pb.ApproveScriptsResponse, error) {
	project, err := s.Policy.Open(request.GetName())
	if err != nil {
		return nil, err
	}
	pkg, err := loadPackage(project, request.GetCwd())
	if err != nil {
		return nil, err
	}
	pins := map[string]string{}
	for _, pin := range request.GetScripts() {
		name := pin.GetName()
		pins[name] = strings.ToLower(pin.GetSha256())
		if err := pkg.Check(name, registry.Approval{Allowed: []string{name}, Hashes: pins}, project.Name); err != nil {
			return nil, err
		}
	}
	return &pb.ApproveScriptsResponse{}, s.Registry.Update(func(document *registry.Document) error {
		return document.ApproveScripts(request.GetName(), pkg.Folder, pins)
	})
}

func (s *runService) RevokeScripts(_ context.Context, request *pb.RevokeScriptsRequest) (*pb.RevokeScriptsResponse, error) {
	folder, err := tree.Clean(request.GetCwd())
	if err != nil {
		return nil, err
	}
	return &pb.RevokeScriptsResponse{}, s.Registry.Update(func(document *registry.Document) error {
		return document.RevokeScripts(request.GetName(), folder, request.GetScripts())
	})
}

func (s *runService) RecordToolchains(_ context.Context, request *pb.RecordToolchainsRequest) (*pb.RecordToolchainsResponse, error) {
	environment := map[string]string{}
	for _, variable := range request.GetEnvironment() {
		name, value, _ := strings.Cut(variable, "=")
		environment[name] = value
	}
	return &pb.RecordToolchainsResponse{}, s.toolchains.Record(environment, request.GetForget())
}

func (s *runService) DescribeSandbox(ctx context.Context, request *pb.DescribeSandboxRequest) (*pb.DescribeSandboxResponse, error) {
	response := &pb.DescribeSandboxResponse{
		Backend: sandbox.Backend, KillSwitchActive: s.sandbox.CheckKillSwitch() != nil,
		MaxProcesses: int32(s.sandbox.Limits.Processes), MaxMemoryMb: int32(s.sandbox.Limits.MemoryMB),
	}
	probe := s.sandbox.Available
	if request.GetProbe() {
		probe = s.sandbox.Probe
	}
	problem := fault.From(probe(ctx))
	if response.Available = problem == nil; problem != nil {
		response.Problem, response.Remedy = problem.Cause, problem.Next
	}
	tools, err := s.toolchains.Load()
	if err != nil {
		// The probe has reported it.
		return response, nil
	}
	response.Readable = tools.Readable()
	var asking errgroup.Group
	asking.SetLimit(versionsAtOnce)
	for _, program := range tools.Programs {
		described := &pb.ToolchainProgram{Name: program.Name, Path: program.Path}
		response.Programs = append(response.Programs, described)
		arguments := known.VersionArguments(program.Name)
		if !request.GetVersions() || !response.GetAvailable() || response.GetKillSwitchActive() || arguments == nil {
			continue
		}
		asking.Go(func() error {
			version, err := s.sandbox.Version(ctx, program.Name, arguments...)
			if described.Version = version; err != nil {
				described.Version, described.Problem = "", fault.From(err).Cause
			}
			return nil
		})
	}
	return response, asking.Wait()
}

func (s *runService) SetKillSwitch(_ context.Context, request *pb.SetKillSwitchRequest) (*pb.SetKillSwitchResponse, error) {
	running := slices.DeleteFunc(s.Jobs.Unfinished(""), func(job *jobs.Job) bool { return job.Kind != jobs.Run })
	err := s.sandbox.SetKillSwitch(request.GetActive())
	refusal := s.sandbox.CheckKillSwitch()
	if !request.GetActive() {
		return &pb.SetKillSwitchResponse{}, cmp.Or(err, refusal)
	}
	// The runs stop even if the switch could not be stored.
	for _, job := range running {
		job.Cancel(refusal)
	}
	for _, job := range running {
		<-job.Done()
	}
	return &pb.SetKillSwitchResponse{StoppedJobs: int32(len(running))}, err
}

func (s *runService) ListJobs(context.Context, *pb.ListJobsRequest) (*pb.ListJobsResponse, error) {
	response := &pb.ListJobsResponse{KillSwitchActive: s.sandbox.CheckKillSwitch() != nil}
	kept := s.Jobs.List()
	slices.SortFunc(kept, func(a, b *jobs.Job) int { return b.CreatedAt.Compare(a.CreatedAt) })
	for _, job := range kept {
		response.Jobs = append(response.Jobs, summarizeJob(job))
	}
	return response, nil
}

func summarizeJob(job *jobs.Job) *pb.JobSummary {
	state, progress := job.Status()
	summary := &pb.JobSummary{
		Id: job.ID, Project: job.Project, Kind: string(job.Kind), Title: job.Title,
		State: string(state), CreatedAt: job.CreatedAt.UTC().Format(isoMillis), Progress: progress,
	}
	if result, err := jobs.Result[*pb.RunResult](job); err != nil {
		summary.Reason = fault.From(err).Code
	} else if result != nil {
		summary.ExitCode, summary.Reason = result.ExitCode, result.GetReason()
	}
	return summary
}

func (s *runService) FollowJob(request *pb.FollowJobRequest, stream pb.RunAdminService_FollowJobServer) error {
	job, err := s.Jobs.Find("", request.GetId())
	if err != nil {
		return err
	}
	for at := (jobs.Cursor{}); ; {
		changed, summary := job.Changed(), summarizeJob(job)
		page := job.Read(at, pageBytes)
		at = page.Next
		if err := stream.Send(&pb.FollowJobResponse{Stdout: page.Text[jobs.Stdout], Stderr: page.Text[jobs.Stderr], Job: summary}); err != nil {
			return err
		}
		if page.More[jobs.Stdout] || page.More[jobs.Stderr] {
			continue
		}
		if summary.GetState() == string(jobs.Done) {
			return nil
		}
		select {
		case <-changed:
		case <-stream.Context().Done():
			return stream.Context().Err()
		}
	}
}

func (s *runService) CancelJob(_ context.Context, request *pb.CancelJobRequest) (*pb.CancelJobResponse, error) {
	job, err := s.Jobs.Find("", request.GetId())
	if err != nil {
		return nil, err
	}
	job.Cancel(jobs.ErrCancelled)
	return &pb.CancelJobResponse{}, nil
}
