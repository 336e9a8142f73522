// Package confine has the OS take from the frontend everything but its open
// descriptors and the right to reach the broker's socket again.
package confine

import (
	"os"
	"path/filepath"
	"strconv"
	"syscall"

	"devrunner/proto/endpoint"
)

// restartedVariable marks the environment that ShedInheritance built.
const restartedVariable = "DEVRUNNER_CLEAN"

// ShedInheritance restarts the program with only the named variables, and with no
// descriptor but the standard ones and keptFD. A tunnel passes on its API key,
// and unsetting a variable would leave its value in memory.
func ShedInheritance(keptVariables []string, keptFD int) error {
	if os.Getenv(restartedVariable) == strconv.Itoa(os.Getpid()) {
		return nil
	}
	environment := []string{restartedVariable + "=" + strconv.Itoa(os.Getpid())}
	for _, name := range keptVariables {
		if value, isSet := os.LookupEnv(name); isSet {
			environment = append(environment, name+"="+value)
		}
	}
	if err := endpoint.SealDescriptors(keptFD); err != nil {
		return err
	}
	program, err := os.Executable()
	if err != nil {
		return err
	}
	return syscall.Exec(program, os.Args, environment)
}

// Self confines this process for good. The broker's socket need not exist yet.
func Self(socket string) error {
	if err := os.MkdirAll(filepath.Dir(socket), 0o700); err != nil {
		return err
	}
	folder, err := filepath.EvalSymlinks(filepath.Dir(socket))
	if err != nil {
		return err
	}
	os.Clearenv()
	if err := os.Chdir("/"); err != nil {
		return err
	}
	return restrict(filepath.Join(folder, filepath.Base(socket)))
}
