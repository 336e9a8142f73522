package service

import (
	"context"
	"os"
	"slices"
	"strings"

	"devrunner/broker/internal/auditview"
	"devrunner/broker/internal/clients"
	"devrunner/broker/internal/doctor"
	"devrunner/broker/internal/registry"
	"devrunner/broker/internal/secrets"
	pb "devrunner/proto/devrunner/v1"
	"devrunner/proto/fault"
)

type operationsService struct {
	pb.UnsafeOperationsAdminServiceServer
	*Core
	runs *runService
}

// registerOperations is part of the run family, whose sandbox it checks.
func registerOperations(runs *runService) {
	pb.RegisterOperationsAdminServiceServer(runs.Server, &operationsService{Core: runs.Core, runs: runs})
}

func (s *operationsService) ReadAuditLog(request *pb.ReadAuditLogRequest, stream pb.OperationsAdminService_ReadAuditLogServer) error {
	return auditview.Read(stream.Context(), s.Paths.AuditLog(), request, func(entry *pb.AuditEntry) error {
		return stream.Send(&pb.ReadAuditLogResponse{Entry: entry})
	})
}

func (s *operationsService) Diagnose(ctx context.Context, _ *pb.DiagnoseRequest) (*pb.DiagnoseResponse, error) {
	return doctor.Report(slices.Concat(s.checkConfig(), s.checkGit(ctx), s.checkSandbox(ctx), s.checkSecrets(ctx), doctor.Local(ctx, s.Paths))), ctx.Err()
}

func (s *operationsService) checkConfig() []*pb.Finding {
	const part doctor.Part = "config"
	path := s.Paths.Registry()
	snapshot, err := s.Registry.Load()
	if fault.Is(err, registry.CodeNotFound) {
		return []*pb.Finding{part.Warning(path+" does not exist, so only a workspace can be served.", "Register a repository with `devrunner add DIR`.")}
	} else if err != nil {
		return []*pb.Finding{part.Failed(fault.From(err).Code+": "+fault.From(err).Cause, "Mend "+path+". It is plain JSON, with no comments or trailing commas.")}
	}
	projects, problems := snapshot.List()
	findings := []*pb.Finding{part.OK("%s; projects: %d; worktrees go to %s", path, len(projects), s.Paths.Worktrees())}
	for _, project := range projects {
		if _, err := s.Policy.OpenEntry(project); err != nil {
			findings = append(findings, part.Warning(project.Name+": "+fault.From(err).Cause,
				"Restore its folder, or run `"+clients.ShellJoin("devrunner", "remove", project.Name)+"`."))
		}
	}
	for _, problem := range problems {
		findings = append(findings, part.Warning(fault.From(problem).Code+": "+fault.From(problem).Cause, "Mend trustedWorkspaces in "+path+"."))
	}
	if info, err := os.Stat(path); err == nil && info.Mode().Perm()&0o022 != 0 {
		findings = append(findings, part.Warning("Other users can change "+path+".", "Run `"+clients.ShellJoin("chmod", "600", path)+"`."))
	}
	if s.Policy.IsReadOnly() {
		findings = append(findings, part.Warning("Read-only mode is on.", "Run `devrunner readonly off` to allow changes."))
	}
	return findings
}

func (s *operationsService) checkGit(ctx context.Context) []*pb.Finding {
	const part doctor.Part = "git"
	program, version, err := s.Git.Version(ctx)
	if err != nil {
		return []*pb.Finding{part.Fault(err)}
	}
	return []*pb.Finding{part.OK("%s, version %s", program, version)}
}

func (s *operationsService) checkSandbox(ctx context.Context) []*pb.Finding {
	const part doctor.Part = "sandbox"
	described, err := s.runs.DescribeSandbox(ctx, &pb.DescribeSandboxRequest{Probe: true, Versions: true})
	switch {
	case err != nil:
		return []*pb.Finding{part.Fault(err)}
	case described.GetKillSwitchActive():
		return []*pb.Finding{part.Warning("The kill switch is on, so no script or command runs.", "Run `devrunner kill off`.")}
	case !described.GetAvailable():
		return []*pb.Finding{part.Failed(described.GetProblem(), described.GetRemedy())}
	}
	return append([]*pb.Finding{part.OK("%s ran a canary and refused what it tried.", described.GetBackend())}, judgeToolchains(described.GetPrograms())...)
}

func judgeToolchains(programs []*pb.ToolchainProgram) (findings []*pb.Finding) {
	const part doctor.Part = "toolchains"
	const record = "Run `devrunner toolchains --reset` in a shell in which your toolchains work."
	for _, program := range programs {
		name := program.GetName() + " (" + program.GetPath() + ")"
		if program.GetProblem() != "" {
			findings = append(findings, part.Warning(name+": "+program.GetProblem(), record))
		} else if program.GetVersion() != "" {
			findings = append(findings, part.OK("%s: %s", name, program.GetVersion()))
		}
	}
	if findings == nil {
		return []*pb.Finding{part.Warning("No toolchain was found.", record)}
	}
	return findings
}

// checkSecrets reads the token only if the GitHub tools would, since that can bring up a dialog.
func (s *operationsService) checkSecrets(ctx context.Context) []*pb.Finding {
	const part doctor.Part = "secrets"
	if allowed, _ := s.gitHubSettings(); allowed.Enabled && len(allowed.Organizations) > 0 {
		if _, err := secrets.Token(ctx); err != nil {
			return []*pb.Finding{part.Fault(err)}
		}
		return []*pb.Finding{part.OK("The %s gives the token. The GitHub tools are on for %s.", secrets.Store, strings.Join(allowed.Organizations, ", "))}
	}
	state := "The " + secrets.Store + " holds no token."
	if hasToken, err := secrets.HasToken(ctx); err != nil {
		state = fault.From(err).Cause
	} else if hasToken {
		state = "The " + secrets.Store + " holds a token."
	}
	return []*pb.Finding{part.OK("The GitHub tools are off, so no token is needed. %s", state)}
}
