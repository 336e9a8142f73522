package service

import (
	"cmp"
	"strings"

	"devrunner/broker/internal/clients"
	"devrunner/broker/internal/policy"
	"devrunner/broker/internal/registry"
	"devrunner/broker/internal/sandbox"
	"devrunner/broker/internal/toolchain"
	"devrunner/broker/internal/tree"
	pb "devrunner/proto/devrunner/v1"
	"devrunner/proto/fault"
)

// maxCommandBytes keeps a command, or a script with its arguments, within what one argument of a program can hold.
const maxCommandBytes = 100 << 10

type runService struct {
	pb.UnsafeRunServiceServer
	pb.UnsafeRunAdminServiceServer
	*Core
	toolchains *toolchain.Store
	sandbox    *sandbox.Runner
}

func registerRun(core *Core) (err error) {
	service := &runService{Core: core, toolchains: toolchain.NewStore(core.Paths)}
	if service.sandbox, err = sandbox.New(core.Paths, core.Inventories, service.toolchains); err != nil {
		return err
	}
	pb.RegisterRunServiceServer(core.Server, service)
	pb.RegisterRunAdminServiceServer(core.Server, service)
	registerOperations(service)
	return nil
}

func (s *runService) RunCommand(request *pb.RunCommandRequest, stream pb.RunService_RunCommandServer) error {
	ctx := stream.Context()
	project := policy.ProjectOf(ctx)
	if err := s.sandbox.CheckKillSwitch(); err != nil {
		return err
	}
	if !project.Commands {
		return fault.Denied("COMMANDS_NOT_ALLOWED", "run_command is off for %s.", project.Name).
			Then("The owner can run `%s`. Approved scripts run with run_script.", clients.ShellJoin("devrunner", "allow", grantHolder(project), "commands"))
	}
	writer, err := project.Writable(ctx)
	if err != nil {
		return err
	}
	folder, err := resolveFolder(project.Tree, request.GetCwd())
	if err != nil {
		return err
	}
	if err := s.sandbox.Available(ctx); err != nil {
		return err
	}
	result, err := s.run(ctx, &run{
		project:   project,
		title:     request.GetCommand(),
		command:   sandbox.Command{Script: request.GetCommand(), Root: writer, Dir: folder},
		base:      &pb.RunResult{TimeoutSeconds: request.GetTimeout()},
		isGranted: func(grants registry.Grants) bool { return grants.Commands },
	}, request.GetWaitSeconds(), func(text string) { _ = stream.Send(&pb.RunCommandResponse{Progress: text}) })
	if err != nil {
		return err
	}
	return stream.Send(&pb.RunCommandResponse{Run: result})
}

// grantHolder names the project on which the owner sets grants: a worktree has its source's.
func grantHolder(project *policy.Project) string {
	if project.Managed {
		return cmp.Or(project.Source, project.Name)
	}
	return project.Name
}

func resolveFolder(root *tree.Root, given string) (string, error) {
	dir, err := root.OpenDir(given, tree.FollowLinks)
	if err != nil {
		return "", err
	}
	defer dir.Close()
	return dir.Path, nil
}

func checkCommandText(command sandbox.Command) error {
	text := command.Script + strings.Join(command.Args, "") + strings.Join(command.Env, "")
	switch {
	case len(text) > maxCommandBytes:
		return fault.TooLarge("COMMAND_TOO_LONG", "The command is longer than %d KiB.", maxCommandBytes>>10).Then("Write it to a file, and run that.")
	case strings.ContainsRune(text, 0):
		return fault.Invalid("COMMAND_INVALID", "The command contains a NUL byte.").Then("Remove it.")
	}
	return nil
}

// readableRoots opens the folders that the owner lets a project's commands read. One that has gone is passed over.
func (s *runService) readableRoots(project *policy.Project) []*tree.Root {
	var roots []*tree.Root
	for _, folder := range project.SandboxRead {
		grants := registry.Grants{SensitivePaths: project.SensitivePaths}
		if opened, err := s.Policy.OpenEntry(registry.Project{Root: folder, Grants: grants}); err == nil {
			roots = append(roots, opened.Tree)
		}
	}
	return roots
}
