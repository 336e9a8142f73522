package service

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"devrunner/broker/internal/audit"
	"devrunner/broker/internal/clients"
	"devrunner/broker/internal/policy"
	"devrunner/broker/internal/registry"
	"devrunner/broker/internal/sandbox"
	"devrunner/broker/internal/scripts"
	pb "devrunner/proto/devrunner/v1"
	"devrunner/proto/fault"
)

func (s *runService) ProjectScripts(ctx context.Context, request *pb.ProjectScriptsRequest) (*pb.ProjectScriptsResponse, error) {
	project := policy.ProjectOf(ctx)
	pkg, err := loadPackage(project, request.GetCwd())
	if err != nil && !fault.Is(err, scripts.CodeNotAllowed) {
		return nil, err
	}
	response := &pb.ProjectScriptsResponse{KillSwitchActive: s.sandbox.CheckKillSwitch() != nil, ExecutionSupported: s.sandbox.Available(ctx) == nil}
	if err == nil {
		err = pkg.CheckManager()
		describeScripts(response, pkg, project.Scripts[pkg.Folder])
	}
	if refusal := fault.From(cmp.Or(s.checkScriptsMayRun(ctx, project), err)); refusal != nil {
		response.Reason, response.Next = &refusal.Code, &refusal.Next
	}
	response.ExecutionEnabled = response.Reason == nil
	return response, nil
}

func loadPackage(project *policy.Project, cwd string) (*scripts.Package, error) {
	folder, err := resolveFolder(project.Tree, cwd)
	if err != nil {
		return nil, err
	}
	return scripts.Load(project.Tree, folder)
}

func describeScripts(response *pb.ProjectScriptsResponse, pkg *scripts.Package, approval registry.Approval) {
	response.PackageManager, response.PackageSha256 = optional(pkg.Manager), &pkg.SHA256
	response.Scripts, response.AllowedScripts, response.ScriptHashes = pkg.Names(), approval.Allowed, map[string]string{}
	for _, name := range response.GetScripts() {
		response.ScriptHashes[name] = pkg.Hash(name)
		if category := pkg.InstallCategory(name); category != "" {
			response.DeniedScripts = append(response.DeniedScripts, &pb.DeniedScript{Script: name, ReasonCode: scripts.CodeInstallDenied, Category: category})
		}
	}
	response.HashMatches = len(approval.Hashes) > 0
	for name, pin := range approval.Hashes {
		response.HashMatches = response.GetHashMatches() && response.GetScriptHashes()[name] == pin
	}
}

// checkScriptsMayRun keeps the order of Local MCP Dev Runner's refusals.
func (s *runService) checkScriptsMayRun(ctx context.Context, project *policy.Project) error {
	if err := s.sandbox.CheckKillSwitch(); err != nil {
		return err
	}
	if err := s.sandbox.Available(ctx); err != nil {
		return err
	}
	refuse := func(code, cause string) error {
		return fault.Denied(code, "%s", cause).Then("Call git_worktree_create and run the script in the project that it returns.")
	}
	switch {
	case !project.Managed:
		return refuse("WORKTREE_NOT_MANAGED", "Scripts run only in runner-managed worktrees.")
	case !project.Write:
		return refuse("WORKTREE_NOT_WRITABLE", "The worktree is read-only.")
	}
	checkout, err := s.Git.Describe(ctx, project.Tree)
	switch {
	case err != nil:
		return err
	case !strings.HasPrefix(project.Branch, policy.ManagedBranchPrefix) || !checkout.Detached && checkout.Branch != project.Branch:
		return refuse("WORKTREE_BRANCH_NOT_MCP", "The worktree is not on the mcp/* branch that it was made for.")
	case checkout.Detached:
		return refuse("WORKTREE_DETACHED", "The worktree has a detached HEAD.")
	case !project.InWorktreeBase():
		return refuse("WORKTREE_OUTSIDE_BASE", "The worktree lies outside the worktree base.")
	case !project.RunScripts:
		return fault.Denied("RUN_SCRIPTS_DISABLED", "The owner has approved no script of this project.").
			Then("The owner can run `%s`.", clients.ShellJoin("devrunner", "approve", grantHolder(project)))
	}
	return nil
}

func (s *runService) RunScript(request *pb.RunScriptRequest, stream pb.RunService_RunScriptServer) error {
	ctx := stream.Context()
	base := &pb.RunResult{Script: request.GetScript(), TimeoutSeconds: request.GetTimeoutSeconds(), Network: request.GetNetwork()}
	planned, err := s.planScript(ctx, request, base)
	if err != nil {
		base.Decision = fault.From(err).Code
		audit.Note(ctx, auditRun(policy.ProjectOf(ctx), base, nil))
		return err
	}
	result, err := s.run(ctx, planned, request.GetWaitSeconds(), func(text string) { _ = stream.Send(&pb.RunScriptResponse{Progress: text}) })
	if err != nil {
		return err
	}
	return stream.Send(&pb.RunScriptResponse{Run: result})
}

// planScript fills base as far as it gets, for the audit log.
func (s *runService) planScript(ctx context.Context, request *pb.RunScriptRequest, base *pb.RunResult) (*run, error) {
	project, name := policy.ProjectOf(ctx), request.GetScript()
	if request.GetNetwork() != noNetwork {
		return nil, fault.Invalid("NETWORK_NOT_NONE", "Scripts have no network, so network can only be none.").Then("Leave it out.")
	}
	if err := s.checkScriptsMayRun(ctx, project); err != nil {
		return nil, err
	}
	writer, err := project.Writable(ctx)
	if err != nil {
		return nil, err
	}
	pkg, err := loadPackage(project, request.GetCwd())
	if err != nil {
		return nil, err
	}
	base.PackageManager, base.PackageSha256 = pkg.Manager, pkg.SHA256
	if err := pkg.CheckManager(); err != nil {
		return nil, err
	}
	if expected := request.GetExpectedPackageSha256(); expected != "" && !strings.EqualFold(expected, pkg.SHA256) {
		return nil, fault.Conflict("CALLER_SHA_MISMATCH", "package.json now has the hash %s.", pkg.SHA256).Then("Call project_scripts again.")
	}
	if _, exists := pkg.Commands[name]; exists {
		base.ScriptSha256 = pkg.Hash(name)
	}
	// Once a worktree's package.json differs from its source's, only the worktree has the command to approve.
	plan, err := pkg.Plan(name, request.GetArgs(), project.Scripts[pkg.Folder], project.Name, project.Tree.Path())
	if err != nil {
		return nil, err
	}
	for _, hook := range plan.Skipped {
		base.Hints = append(base.Hints, fmt.Sprintf("The script %s is not approved, so it was left out. The owner can run `%s`.", hook, pkg.ApproveCommand(project.Name, hook)))
	}
	return &run{
		project: project,
		title:   strings.Join(append([]string{pkg.Manager, "run", name}, request.GetArgs()...), " "),
		command: sandbox.Command{Script: plan.Shell, Args: plan.Args, Env: plan.Env, Root: writer, Dir: pkg.Folder},
		base:    base,
		isGranted: func(grants registry.Grants) bool {
			approval := grants.Scripts[pkg.Folder]
			for script, pin := range plan.Pins {
				if !slices.Contains(approval.Allowed, script) || approval.Hashes[script] != pin {
					return false
				}
			}
			return grants.RunScripts
		},
	}, nil
}
