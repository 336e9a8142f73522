package doctor

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"devrunner/broker/internal/autostart"
	"devrunner/broker/internal/clients"
	"devrunner/broker/internal/owner"
	pb "devrunner/proto/devrunner/v1"
	"devrunner/proto/endpoint"
)

const (
	frontendPatience = 30 * time.Second
	reinstall        = "Install both programs again with `make install` or the archive's install.sh."
)

// Local checks the state folder, the frontend and the service.
func Local(ctx context.Context, paths endpoint.Paths) []*pb.Finding {
	findings := []*pb.Finding{checkState(paths)}
	findings = append(findings, checkFrontend(ctx)...)
	return append(findings, checkService(ctx, paths))
}

func checkState(paths endpoint.Paths) *pb.Finding {
	const part Part = "state"
	if err := tryAuditLog(paths.AuditLog()); err != nil {
		return part.Failed(fmt.Sprintf("The audit log cannot be written, so every change is refused: %v", err),
			"Free some disk space, or make that path yours again; a run under sudo can leave it to root.")
	}
	for _, credential := range []string{paths.OwnerCredential(), paths.ToolCredential()} {
		if _, err := endpoint.Secret(credential); err != nil {
			return part.Failed(err.Error(), "Run `"+clients.ShellJoin("rm", credential)+"`, then restart the broker and the clients.")
		}
	}
	for _, private := range []string{paths.StateDir, paths.AuditLog(), paths.OwnerCredential(), paths.ToolCredential()} {
		if info, err := os.Stat(private); err == nil && info.Mode().Perm()&0o077 != 0 {
			return part.Warning(private+" is open to other users.", "Run `"+clients.ShellJoin("chmod", "go-rwx", private)+"`.")
		}
	}
	return part.OK("%s is private, and the audit log can be written.", paths.StateDir)
}

// tryAuditLog opens the log, and writes beside it to find a full disk.
func tryAuditLog(path string) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	if log, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND, 0); err == nil {
		_ = log.Close()
	} else if !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	trial, err := os.CreateTemp(filepath.Dir(path), ".doctor-")
	if err != nil {
		return err
	}
	_, err = trial.WriteString("trial\n")
	return errors.Join(err, trial.Close(), os.Remove(trial.Name()))
}

func checkFrontend(ctx context.Context) []*pb.Finding {
	const part Part = "frontend"
	program, err := owner.FrontendProgram()
	var version string
	if err == nil {
		version, err = ask(ctx, program, "--version")
	}
	if err != nil {
		return []*pb.Finding{part.Failed(fmt.Sprintf("%s does not run: %v", program, err), reinstall)}
	}
	if !strings.HasSuffix(version, " "+endpoint.Version) {
		return []*pb.Finding{part.Failed(fmt.Sprintf("VERSION_MISMATCH: %s is %q, but devrunner is %s.", program, version, endpoint.Version), reinstall)}
	}
	return append([]*pb.Finding{part.OK("%s, version %s", program, endpoint.Version)}, checkConfinement(ctx, program)...)
}

func checkConfinement(ctx context.Context, frontend string) []*pb.Finding {
	const part Part = "confinement"
	var report struct {
		Mechanism            string
		Enforced, Unenforced []string
	}
	answer, err := ask(ctx, frontend, "--check-confinement")
	if err == nil {
		err = json.Unmarshal([]byte(answer), &report)
	}
	if err == nil && len(report.Enforced) == 0 {
		err = errors.New("it was denied nothing")
	}
	if err != nil {
		return []*pb.Finding{part.Failed(fmt.Sprintf("The frontend cannot confine itself: %v", err), "Run devrunner outside any container or sandbox that forbids it.")}
	}
	findings := []*pb.Finding{part.OK("%s denies the frontend: %s.", report.Mechanism, strings.Join(report.Enforced, ", "))}
	if len(report.Unenforced) > 0 {
		findings = append(findings, part.Warning("This system cannot deny the frontend: "+strings.Join(report.Unenforced, ", ")+".",
			"On Linux, a newer kernel with Landlock switched on closes the gap. The broker's own checks do not depend on it."))
	}
	return findings
}

func ask(ctx context.Context, frontend, flag string) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, frontendPatience)
	defer cancel()
	output, err := exec.CommandContext(ctx, frontend, flag).Output()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		err = fmt.Errorf("%w. %s", err, strings.TrimSpace(string(exit.Stderr)))
	}
	return strings.TrimSpace(string(output)), err
}

func checkService(ctx context.Context, paths endpoint.Paths) *pb.Finding {
	const part Part = "service"
	service, err := autostart.New(paths)
	var state autostart.State
	if err == nil {
		state, err = service.State(ctx)
	}
	if err != nil {
		return part.Failed(err.Error(), "Make that file yours again, or delete it and run `devrunner service install`.")
	}
	detail := fmt.Sprintf("%s: %s.", service.File(), autostart.Meaning[state])
	switch state {
	case autostart.Absent:
		return part.OK("None is installed, so commands start a broker when they need one.")
	case autostart.Stopped:
		return part.Failed(detail, "Run `devrunner service restart`. Its messages are in "+service.LogHint()+".")
	case autostart.Other:
		return part.Warning(detail, "Run `devrunner service install` to have it run this copy.")
	default:
		return part.OK("%s", detail)
	}
}
