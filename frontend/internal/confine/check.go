package confine

import (
	"encoding/json"
	"errors"
	"io"
	"net"
	"os"
	"path/filepath"
	"syscall"
)

// report says what the OS denies a confined frontend.
type report struct {
	Mechanism  string   `json:"mechanism"`
	Enforced   []string `json:"enforced"`
	Unenforced []string `json:"unenforced"`
}

type trial struct {
	name    string
	attempt func() error
}

// scratchVariable hands the process that makes the trials a folder for their targets.
const scratchVariable = "DEVRUNNER_CHECK_FOLDER"

// Check prints, as JSON, what a confined frontend is denied. The trials run in
// a second copy of this program, since a confined one cannot clean up after them.
func Check() error {
	if scratch := os.Getenv(scratchVariable); scratch != "" {
		report, err := tryConfined(scratch)
		if err != nil {
			return err
		}
		return json.NewEncoder(os.Stdout).Encode(report)
	}
	program, err := os.Executable()
	if err != nil {
		return err
	}
	// The usual temporary folder of macOS leaves little room for a socket's name.
	scratch, err := os.MkdirTemp("/tmp", "devrunner-check-")
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(scratch) }()
	trying, err := os.StartProcess(program, os.Args, &os.ProcAttr{Env: []string{scratchVariable + "=" + scratch}, Files: []*os.File{nil, os.Stdout, os.Stderr}})
	if err != nil {
		return err
	}
	state, err := trying.Wait()
	if err == nil && !state.Success() {
		err = errors.New("the trials did not finish")
	}
	return err
}

func tryConfined(scratch string) (report, error) {
	var report report
	report.Mechanism, report.Unenforced = describe()
	trials, err := prepareTrials(scratch)
	if err != nil {
		return report, err
	}
	// A trial proves nothing unless it succeeds without the confinement.
	for _, trial := range trials {
		if err := trial.attempt(); err != nil {
			return report, err
		}
	}
	if err := Self(filepath.Join(scratch, "broker", "socket")); err != nil {
		return report, err
	}
	for _, trial := range trials {
		if err := trial.attempt(); errors.Is(err, syscall.EPERM) || errors.Is(err, syscall.EACCES) {
			report.Enforced = append(report.Enforced, trial.name)
		} else {
			report.Unenforced = append(report.Unenforced, trial.name)
		}
	}
	return report, nil
}

func prepareTrials(scratch string) ([]trial, error) {
	file, socket := filepath.Join(scratch, "file"), filepath.Join(scratch, "other")
	port, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	other, err := net.Listen("unix", socket)
	if err != nil {
		return nil, err
	}
	closing := func(opened io.Closer, err error) error {
		if err != nil {
			return err
		}
		return opened.Close()
	}
	dial := func(listener net.Listener) func() error {
		return func() error { return closing(net.Dial(listener.Addr().Network(), listener.Addr().String())) }
	}
	return []trial{
		{"writing files", func() error { return os.WriteFile(file, nil, 0o600) }},
		{"reading files", func() error { return closing(os.Open(file)) }},
		{"listing folders", func() error { return closing(os.Open(scratch)) }},
		{"starting programs", startShell},
		{"connecting to the network", dial(port)},
		{"connecting to other Unix sockets", dial(other)},
	}, nil
}

func startShell() error {
	pid, err := syscall.ForkExec("/bin/sh", []string{"sh", "-c", ":"}, nil)
	if err == nil {
		_, _ = syscall.Wait4(pid, nil, 0, nil)
	}
	return err
}
