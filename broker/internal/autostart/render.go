package autostart

import (
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"devrunner/proto/fault"
)

// settings are the broker's own variables, which the service takes over from the shell that installs it. None is a secret.
var settings = []string{
	"DEVRUNNER_BWRAP", "DEVRUNNER_INDEX_MIB", "DEVRUNNER_MAX_MEMORY_MB", "DEVRUNNER_MAX_PROCESSES", "DEVRUNNER_WATCH",
	"RUN_SCRIPT_KILL_SWITCH", "XDG_CONFIG_HOME",
}

// Render returns the content of File.
func (s *Service) Render() (string, error) {
	environment := map[string]string{"HOME": s.paths.Home, "PATH": searchPath()}
	for _, name := range settings {
		if value := os.Getenv(name); value != "" {
			environment[name] = value
		}
	}
	for _, text := range slices.AppendSeq([]string{s.program, s.paths.Socket}, maps.Values(environment)) {
		if !utf8.ValidString(text) || strings.ContainsFunc(text, unicode.IsControl) {
			return "", fault.Invalid("SERVICE_PATH_UNSUPPORTED", "%q holds a character that a service file cannot.", text).Then("Use a folder with a plainer name.")
		}
	}
	var variables []string
	for _, name := range slices.Sorted(maps.Keys(environment)) {
		variables = append(variables, s.manager.variable(name, environment[name]))
	}
	command, err := s.commandLine()
	return strings.NewReplacer("@COMMAND@", command, "@ENVIRONMENT@", strings.Join(variables, "\n"), "@LOG@", s.manager.escape(s.logFile())).
		Replace(s.manager.template()), err
}

// searchPath gives the service the programs that the broker runs, as the owner's shell finds them, and nothing else of its PATH.
func searchPath() string {
	var folders []string
	add := func(folder string) {
		if !slices.Contains(folders, folder) {
			folders = append(folders, folder)
		}
	}
	for _, program := range []string{"git", "bwrap", "systemctl"} {
		if found, err := exec.LookPath(program); err == nil {
			add(filepath.Dir(found))
		}
	}
	for _, folder := range []string{"/usr/local/bin", "/usr/bin", "/bin", "/usr/sbin", "/sbin"} {
		add(folder)
	}
	return strings.Join(folders, ":")
}
